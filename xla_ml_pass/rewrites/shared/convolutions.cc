#include "xla_ml_pass/rewrites/shared/convolutions.h"

#include "xla/literal_util.h"

namespace xla_ml {

bool IsPlainConvolution(const Instruction* x) {
  return x->opcode() == Op::kConvolution && IsPlainProduct(x) &&
         !IsNarrowFloat(x) &&
         absl::c_all_of(x->operands(), [&](const Instruction* operand) {
           return xla::ShapeUtil::SameElementType(operand->shape(), x->shape());
         });
}

bool IsSumOfShifts(const Instruction* x) {
  const int64_t groups = x->feature_group_count();
  const int64_t features =
      DimsOf(x)[x->convolution_dimension_numbers().output_feature_dimension()];
  return IsPlainProduct(x) && x->batch_group_count() == 1 &&
         (groups == 1 || groups == features);
}

int64_t Terms(const Instruction* convolution) {
  const Instruction* kernel = convolution->operand(1);
  return Size(kernel) /
         DimsOf(kernel)[convolution->convolution_dimension_numbers()
                            .kernel_output_feature_dimension()];
}

Instruction* PaddedInput(Instruction* convolution) {
  const auto& numbers = convolution->convolution_dimension_numbers();
  Instruction* input = MakeConvertToHlo(convolution->mutable_operand(0),
                                        WorkingType(convolution));
  xla::PaddingConfig padding = xla::MakeNoPaddingConfig(DimsOf(input).size());
  for (int i = 0; i < convolution->window().dimensions_size(); ++i) {
    const xla::WindowDimension& window = convolution->window().dimensions(i);
    const int64_t axis = numbers.input_spatial_dimensions(i);
    auto& edges = *padding.mutable_dimensions(axis);
    edges.set_edge_padding_low(window.padding_low());
    edges.set_edge_padding_high(window.padding_high());
    edges.set_interior_padding(window.base_dilation() - 1);
  }
  Instruction* zero =
      Add(input, Instruction::CreateConstant(
                     xla::LiteralUtil::Zero(WorkingType(convolution))));
  return Barrier(MakePadHlo(input, zero, padding).value());
}

ConvolutionAxes::ConvolutionAxes(const Instruction* convolution) {
  const auto& numbers = convolution->convolution_dimension_numbers();
  input = {numbers.input_batch_dimension()};
  result = {numbers.output_batch_dimension()};
  for (int i = 0; i < numbers.input_spatial_dimensions_size(); ++i) {
    input.push_back(numbers.input_spatial_dimensions(i));
    result.push_back(numbers.output_spatial_dimensions(i));
    kernel.push_back(numbers.kernel_spatial_dimensions(i));
  }
  input.push_back(numbers.input_feature_dimension());
  result.push_back(numbers.output_feature_dimension());
  kernel.push_back(numbers.kernel_input_feature_dimension());
  kernel.push_back(numbers.kernel_output_feature_dimension());
}

}  // namespace xla_ml
