#include "xla_ml_pass/rewrites/convolve_by_dot.h"

#include "xla/hlo/builder/lib/matrix.h"
#include "xla/permutation_util.h"
#include "xla_ml_pass/rewrites/shared/convolutions.h"
#include "xla_ml_pass/rewrites/shared/formula.h"

namespace xla_ml {
namespace {

constexpr int64_t kMostShifts = 64;
// The products, for each element of the input or the result.
constexpr int64_t kMostGrowth = 12;

int64_t Shifts(const xla::WindowDimension& window) {
  return xla::CeilOfRatio(window.size(), window.base_dilation());
}

// How many of the products add up to one result; nothing if it is no site.
std::optional<int64_t> ShiftsOf(const Instruction* x) {
  if (!IsPlainConvolution(x) || x->feature_group_count() != 1 ||
      x->batch_group_count() != 1)
    return std::nullopt;
  const ConvolutionAxes axes(x);
  const Dims input = xla::Permute(DimsOf(x->operand(0)), axes.input),
             result = xla::Permute(DimsOf(x), axes.result);
  int64_t shifts = 1;
  for (int i = 0; i < x->window().dimensions_size(); ++i) {
    const xla::WindowDimension& window = x->window().dimensions(i);
    const bool only_skips =
        window.size() == 1 && window.base_dilation() == 1 &&
        window.padding_low() == 0 &&
        (result[i + 1] - 1) * window.stride() < input[i + 1];
    if (window.window_dilation() != 1 || (window.stride() != 1 && !only_skips))
      return std::nullopt;
    shifts *= Shifts(window);
  }
  if (shifts > kMostShifts ||
      shifts * Size(x) > kMostGrowth * std::max(Size(x), Size(x->operand(0))) ||
      (input.back() == 1 && Terms(x) == shifts)) {
    return std::nullopt;
  }
  return shifts;
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Within(*scene.module.entry_computation())) {
    if (const std::optional<int64_t> shifts = ShiftsOf(x))
      sites.push_back({.anchor = x, .region = {x}, .length = 1.0 * *shifts});
  }
  return sites;
}

// [batch, pixel 0, tap 0, pixel 1, tap 1, ..., channel], with later taps
// landing later.
XlaOp Products(const Instruction* convolution, XlaOp input, XlaOp kernel) {
  const ConvolutionAxes axes(convolution);
  const int64_t rank = axes.input.size();
  Dims of_input(rank), of_kernel(rank), wanted = {0};
  of_input[axes.input.back()] = of_kernel[axes.kernel[rank - 2]] = 2 * rank;
  of_kernel[axes.kernel.back()] = 2 * rank + 1;
  Dims taps;
  for (int64_t i = 0; i < rank - 2; ++i) {
    const xla::WindowDimension& window = convolution->window().dimensions(i);
    const int64_t outputs = DimsOf(convolution)[axes.result[i + 1]];
    if (window.stride() > 1)
      input = xla::SliceInDim(input, 0, (outputs - 1) * window.stride() + 1,
                              window.stride(), axes.input[i + 1]);
    if (!window.window_reversal()) kernel = xla::Rev(kernel, {axes.kernel[i]});
    wanted.push_back(of_input[axes.input[i + 1]] = 2 * i + 1);
    taps.push_back(of_kernel[axes.kernel[i]] = 2 * i + 2);
  }
  absl::c_copy(taps, std::back_inserter(wanted));
  wanted.push_back(2 * rank + 1);
  Dims order(wanted.size());
  absl::c_iota(order, 0);
  absl::c_sort(order,
               [&](int64_t a, int64_t b) { return wanted[a] < wanted[b]; });
  return xla::Transpose(xla::Einsum(input, of_input, kernel, of_kernel, wanted),
                        order);
}

// Along one axis, [pixel, tap] becomes [pixel + shift, phase].
XlaOp Overlap(XlaOp products, int64_t axis,
              const xla::WindowDimension& window) {
  const XlaOp zero = xla::ScalarLike(products, 0);
  const int64_t phases = window.base_dilation(), shifts = Shifts(window);
  std::optional<XlaOp> sum;
  for (int64_t shift = 0; shift < shifts; ++shift) {
    const int64_t end = std::min((shift + 1) * phases, window.size());
    XlaOp term = xla::SliceInDim(products, shift * phases, end, 1, axis + 1);
    term = xla::PadInDim(term, zero, axis + 1, 0, (shift + 1) * phases - end);
    term = xla::PadInDim(term, zero, axis, shift, shifts - 1 - shift);
    sum = sum.has_value() ? *sum + term : term;
  }
  return shifts > 1 ? Barrier(*sum) : *sum;
}

absl::Status Build(const Site& site) {
  const Instruction* convolution = site.anchor;
  const ConvolutionAxes axes(convolution);
  const Dims wanted = xla::Permute(DimsOf(convolution), axes.result);
  return ReplaceBy(site.anchor, [&](Operands x) {
    XlaOp sums = Products(convolution, x[0], x[1]);
    Dims whole = wanted;
    xla::PaddingConfig crop = xla::MakeNoPaddingConfig(wanted.size());
    for (size_t i = 0; i + 2 < wanted.size(); ++i) {
      const xla::WindowDimension& window = convolution->window().dimensions(i);
      sums = Overlap(sums, 2 * i + 1, window);
      whole[i + 1] = DimsOf(sums)[2 * i + 1] * window.base_dilation();
      const int64_t low = window.padding_low() - window.size() + 1;
      crop.mutable_dimensions(i + 1)->set_edge_padding_low(low);
      crop.mutable_dimensions(i + 1)->set_edge_padding_high(wanted[i + 1] -
                                                            whole[i + 1] - low);
    }
    return xla::Transpose(
        xla::Pad(xla::Reshape(sums, whole), xla::ScalarLike(sums, 0), crop),
        xla::InversePermutation(axes.result));
  });
}

}  // namespace

const Rewrite kConvolveByDot = {
    .name = "convolve-by-dot",
    .where =
        "a convolution that is 1x1, transposed, or has few output channels",
    .help = "compute a convolution as one dot and a sum of shifts",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kConvolutions,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kConvolution>,
    .needs_simplifying = true,
};

}  // namespace xla_ml
