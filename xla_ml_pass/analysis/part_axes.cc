#include "xla_ml_pass/analysis/part_axes.h"

namespace xla_ml {
namespace {

bool IsTrivial(const xla::WindowDimension& window) {
  return window.size() == 1 && window.stride() == 1 &&
         window.padding_low() == 0 && window.padding_high() == 0 &&
         window.base_dilation() == 1;
}

// Equal parts of a reshape's axis are equal parts of the operand's axis that
// starts at the same place.
std::optional<Dims> ReshapedAxis(const Instruction* x, int64_t axis,
                                 int64_t parts) {
  const Dims to = DimsOf(x), from = DimsOf(x->operand(0));
  int64_t before = 1;
  for (int64_t i = 0; i < axis; ++i) before *= to[i];
  for (int64_t i = 0, seen = 1; i < static_cast<int64_t>(from.size());
       seen *= from[i++]) {
    if (seen == before && from[i] % parts == 0) return Dims{i};
  }
  return std::nullopt;
}

std::optional<Dims> GatheredAxis(const Instruction* x, int64_t axis) {
  const xla::GatherDimensionNumbers& numbers = x->gather_dimension_numbers();
  if (absl::c_linear_search(numbers.offset_dims(), axis) ||
      !numbers.operand_batching_dims().empty()) {
    return std::nullopt;
  }
  axis -= absl::c_count_if(numbers.offset_dims(),
                           [&](int64_t offset) { return offset < axis; });
  return Dims{kWhole, axis + (axis >= numbers.index_vector_dim())};
}

}  // namespace

std::optional<Dims> PartAxes(const Instruction* x, int64_t axis,
                             int64_t parts) {
  const auto only_if = [](bool holds, Dims axes) {
    return holds ? std::optional(std::move(axes)) : std::nullopt;
  };
  if (Size(x) == 0 || DimsOf(x)[axis] % parts != 0 ||
      DimsOf(x)[axis] > INT32_MAX) {
    return std::nullopt;
  }
  switch (x->opcode()) {
    case Op::kReshape:
      return ReshapedAxis(x, axis, parts);
    case Op::kGather:
      return GatheredAxis(x, axis);
    case Op::kConvolution: {
      const auto& numbers = x->convolution_dimension_numbers();
      return only_if(axis == numbers.output_batch_dimension() &&
                         x->batch_group_count() == 1,
                     {numbers.input_batch_dimension(), kWhole});
    }
    case Op::kReduceWindow:
      return only_if(IsTrivial(x->window().dimensions(axis)), {axis, kWhole});
    case Op::kSelectAndScatter:
      return only_if(IsTrivial(x->window().dimensions(axis)),
                     {axis, axis, kWhole});
    case Op::kReverse:
      return only_if(PlaceOf(x->dimensions(), axis) == kWhole, {axis});
    case Op::kPad:
      return only_if(x->padding_config().dimensions(axis).ByteSizeLong() == 0,
                     {axis, kWhole});
    default:
      return CanBlock(x) ? OperandAxes(x, axis) : std::nullopt;
  }
}

}  // namespace xla_ml
