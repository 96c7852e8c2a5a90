#include "xla_ml_pass/rewrites/sum_taps.h"

#include "xla/hlo/builder/lib/arithmetic.h"
#include "xla/permutation_util.h"
#include "xla_ml_pass/rewrites/shared/convolutions.h"
#include "xla_ml_pass/rewrites/shared/formula.h"

namespace xla_ml {
namespace {

constexpr int64_t kMostTaps = 1024;

int64_t Taps(const Instruction* x) { return Size(x) / x->batch_group_count(); }

bool IsDepthwiseGradient(const Instruction* x) {
  if (!IsPlainConvolution(x) || x->batch_group_count() == 1) return false;
  const ConvolutionAxes axes(x);
  return DimsOf(x)[axes.result[0]] == 1 &&
         DimsOf(x)[axes.result.back()] == x->batch_group_count() &&
         Taps(x) <= kMostTaps &&
         absl::c_none_of(x->window().dimensions(), [](const auto& window) {
           return window.window_reversal();
         });
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, IsDepthwiseGradient))
    sites.push_back({.anchor = x, .region = {x}, .length = 1.0 * Taps(x)});
  return sites;
}

// Both arrays are [batch, pixels..., channel], and `taps` is the result's
// shape.
XlaOp SumForTap(const xla::Window& windows, const Dims& taps, XlaOp tap,
                XlaOp input, XlaOp gradient) {
  const XlaOp zero = xla::ScalarLike(tap, 0);
  std::vector<XlaOp> starts(taps.size(), zero);
  Dims sizes = DimsOf(input), strides(taps.size(), 1), summed = {0};
  for (int axis = windows.dimensions_size(); axis > 0; --axis) {
    const xla::WindowDimension& window = windows.dimensions(axis - 1);
    const XlaOp count = xla::ScalarLike(tap, taps[axis]);
    starts[axis] = xla::Rem(tap, count) * window.stride();
    tap = tap / count;
    strides[axis] = window.window_dilation();
    sizes[axis] = (window.size() - 1) * strides[axis] + 1;
    summed.insert(summed.begin() + 1, axis);
  }
  const XlaOp shifted = xla::Slice(xla::DynamicSlice(input, starts, sizes),
                                   Dims(taps.size(), 0), sizes, strides);
  return xla::Reduce(
      shifted * gradient, xla::ScalarLike(input, 0),
      xla::CreateScalarAddComputation(TypeOf(input), tap.builder()), summed);
}

absl::Status Build(const Site& site) {
  Instruction* x = site.anchor;
  const ConvolutionAxes axes(x);
  const Dims taps = xla::Permute(DimsOf(x), axes.result);
  // Here the samples are a convolution's channels, and the channels its batch.
  Dims of_input = axes.input, of_gradient = axes.kernel;
  std::swap(of_input.front(), of_input.back());
  std::rotate(of_gradient.begin(), of_gradient.end() - 2,
              of_gradient.end() - 1);
  return x->ReplaceAllUsesWith(
      Apply(x, {PaddedInput(x), x->mutable_operand(1)}, [&](Operands given) {
        const XlaOp sums = xla::Broadcast(xla::ScalarLike(given[0], 0),
                                          {Taps(x), taps.back()});
        const auto step = [&](XlaOp tap, Operands now) {
          const XlaOp row =
              xla::Reshape(SumForTap(x->window(), taps, tap, now[1], now[2]),
                           {1, taps.back()});
          return std::vector{xla::DynamicUpdateSlice(
                                 now[0], row, {tap, xla::ScalarLike(tap, 0)}),
                             now[1], now[2]};
        };
        const XlaOp all = Repeat(Taps(x),
                                 {sums, xla::Transpose(given[0], of_input),
                                  xla::Transpose(given[1], of_gradient)},
                                 step)[0];
        return xla::Transpose(xla::Reshape(all, taps),
                              xla::InversePermutation(axes.result));
      }));
}

}  // namespace

const Rewrite kSumTaps = {
    .name = "sum-taps",
    .where = "the gradient of a depthwise convolution's kernel",
    .help = "compute a depthwise kernel's gradient one tap at a time",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kConvolutions,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kConvolution>,
    .needs_simplifying = true,
};

}  // namespace xla_ml
