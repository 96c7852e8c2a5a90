#include "xla_ml_pass/rewrites/expand_convolution.h"

#include "xla_ml_pass/rewrites/shared/convolutions.h"
#include "xla_ml_pass/rewrites/shared/products.h"

namespace xla_ml {
namespace {

// Beyond this, generating the code takes too long.
constexpr int64_t kMostTerms = 130;

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x :
       Matching(scene.module, xla::HloPredicateIsOp<Op::kConvolution>)) {
    if (IsSumOfShifts(x) && Terms(x) <= kMostTerms) {
      sites.push_back({.anchor = x, .region = {x}, .length = 1.0 * Terms(x)});
    }
  }
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* convolution = site.anchor;
  const auto& numbers = convolution->convolution_dimension_numbers();
  const Dims dims = DimsOf(convolution);
  Instruction* input = PaddedInput(convolution);
  Instruction* kernel = Barrier(MakeConvertToHlo(
      convolution->mutable_operand(1), WorkingType(convolution)));
  const int64_t feature = numbers.output_feature_dimension();
  const int64_t depth =
      DimsOf(kernel)[numbers.kernel_input_feature_dimension()];
  // For each axis of the result, the input's.
  Dims order(dims.size());
  order[numbers.output_batch_dimension()] = numbers.input_batch_dimension();
  order[feature] = numbers.input_feature_dimension();
  for (int i = 0; i < numbers.input_spatial_dimensions_size(); ++i) {
    order[numbers.output_spatial_dimensions(i)] =
        numbers.input_spatial_dimensions(i);
  }
  Dims all_axes(dims.size());
  absl::c_iota(all_axes, 0);

  Instructions terms;
  for (int64_t term = 0; term < Terms(convolution); ++term) {
    const Dims ones(dims.size(), 1);
    Dims starts(dims.size(), 0), limits = DimsOf(input), strides = ones;
    Dims tap(dims.size(), 0), tap_end = DimsOf(kernel);
    const auto choose = [&](int64_t axis, int64_t index) {
      tap[axis] = index;
      tap_end[axis] = index + 1;
    };
    choose(numbers.kernel_input_feature_dimension(), term % depth);
    starts[order[feature]] = term % depth;
    strides[order[feature]] = depth;
    int64_t rest = term / depth;
    for (int i = convolution->window().dimensions_size() - 1; i >= 0; --i) {
      const xla::WindowDimension& window = convolution->window().dimensions(i);
      const int64_t offset = rest % window.size();
      rest /= window.size();
      choose(numbers.kernel_spatial_dimensions(i),
             window.window_reversal() ? window.size() - 1 - offset : offset);
      const int64_t axis = numbers.input_spatial_dimensions(i);
      starts[axis] = offset * window.window_dilation();
      strides[axis] = window.stride();
      limits[axis] =
          starts[axis] + 1 +
          (dims[numbers.output_spatial_dimensions(i)] - 1) * window.stride();
    }
    Instruction* shifted = MakeSliceHlo(input, starts, limits, strides).value();
    Dims ordered = dims;
    ordered[feature] = convolution->feature_group_count();
    shifted = MakeTransposeHlo(shifted, order).value();
    if (ordered != dims) {
      shifted = MakeBroadcastHlo(Reshape(shifted, Without(dims, feature)),
                                 Without(all_axes, feature), dims);
    }
    Instruction* weights = Reshape(
        MakeSliceHlo(kernel, tap, tap_end, ones).value(), {dims[feature]});
    terms.push_back(MakeBinaryHlo(Op::kMultiply, shifted,
                                  MakeBroadcastHlo(weights, {feature}, dims))
                        .value());
  }
  return ReplaceProduct(convolution, Barrier(Sum(terms)));
}

}  // namespace

const Rewrite kExpandConvolution = {
    .name = "expand-convolution",
    .where = "a convolution of up to 130 terms",
    .help = "compute a small convolution as a sum of shifted inputs",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kConvolutions,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kConvolution>,
    .needs_simplifying = true,
};

}  // namespace xla_ml
