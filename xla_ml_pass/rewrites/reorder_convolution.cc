#include "xla_ml_pass/rewrites/reorder_convolution.h"

#include "xla/permutation_util.h"
#include "xla/window_util.h"
#include "xla_ml_pass/rewrites/shared/convolutions.h"

namespace xla_ml {
namespace {

bool IsMisordered(const Instruction* x) {
  if (!IsPlainConvolution(x) || x->shape().element_type() != xla::F32)
    return false;
  if (xla::window_util::HasWindowReversal(x->window())) return true;
  if (x->parent()->IsEntryComputation()) return false;
  const ConvolutionAxes axes(x);
  return !absl::c_is_sorted(axes.input) || !absl::c_is_sorted(axes.kernel) ||
         !absl::c_is_sorted(axes.result);
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, IsMisordered))
    sites.push_back({.anchor = x, .region = {x}, .length = 1.0 * Terms(x)});
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* x = site.anchor;
  const ConvolutionAxes axes(x);
  const int64_t rank = axes.input.size();
  xla::ConvolutionDimensionNumbers numbers;
  numbers.set_input_feature_dimension(rank - 1);
  numbers.set_output_feature_dimension(rank - 1);
  numbers.set_kernel_input_feature_dimension(rank - 2);
  numbers.set_kernel_output_feature_dimension(rank - 1);
  xla::Window window = x->window();
  Dims reversed;
  for (int64_t i = 0; i < rank - 2; ++i) {
    if (window.dimensions(i).window_reversal()) reversed.push_back(i);
    window.mutable_dimensions(i)->set_window_reversal(false);
    numbers.add_input_spatial_dimensions(i + 1);
    numbers.add_output_spatial_dimensions(i + 1);
    numbers.add_kernel_spatial_dimensions(i);
  }
  Instruction* input = Transpose(x->mutable_operand(0), axes.input);
  Instruction* kernel = Transpose(x->mutable_operand(1), axes.kernel);
  if (!reversed.empty()) kernel = MakeReverseHlo(kernel, reversed).value();
  Instruction* ordered = Add(
      x,
      x->CloneWithNewOperands(
          ShapeLike(x, xla::Permute(DimsOf(x), axes.result)), {input, kernel}));
  ordered->set_convolution_dimension_numbers(numbers);
  ordered->set_window(window);
  return x->ReplaceAllUsesWith(
      Transpose(ordered, xla::InversePermutation(axes.result)));
}

}  // namespace

const Rewrite kReorderConvolution = {
    .name = "reorder-convolution",
    .where = "a convolution that is reversed, or in a loop and not NHWC",
    .help = "reorder a convolution's operands, so that a library takes it",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kConvolutions,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kConvolution>,
    .needs_simplifying = true,
};

}  // namespace xla_ml
