#include "xla_ml_pass/rewrites/loop_convolution.h"

#include "absl/status/status_macros.h"
#include "xla/literal_util.h"
#include "xla/service/while_util.h"
#include "xla_ml_pass/rewrites/expand_convolution.h"
#include "xla_ml_pass/rewrites/shared/convolutions.h"

namespace xla_ml {
namespace {

constexpr int64_t kUsualTerms = 32, kMostTermsInTrip = 96;
constexpr int64_t kLeastTerms = 48;
constexpr int64_t kLeastElements = 256;

int LongestAxis(const Instruction* convolution) {
  const auto& windows = convolution->window().dimensions();
  return absl::c_max_element(
             windows,
             [](const auto& a, const auto& b) { return a.size() < b.size(); }) -
         windows.begin();
}

int64_t TermsOfTap(const Instruction* x) {
  return Terms(x) / x->window().dimensions(LongestAxis(x)).size();
}

bool HasLargeKernel(const Instruction* x) {
  return IsPlainConvolution(x) && IsSumOfShifts(x) && Terms(x) >= kLeastTerms &&
         Size(x) >= kLeastElements && x->window().dimensions_size() > 0 &&
         TermsOfTap(x) <= kMostTermsInTrip && Terms(x) >= 2 * TermsOfTap(x) &&
         Terms(x) <= kLongestF32Sequence * kUsualTerms &&
         !x->window().dimensions(LongestAxis(x)).window_reversal();
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, HasLargeKernel))
    sites.push_back({.anchor = x, .region = {x}, .length = 1.0 * Terms(x)});
  return sites;
}

// `sum`, and what `taps` of the kernel give from the one at `first` on.
Instruction* AddTaps(const Instruction* convolution, Instruction* sum,
                     Instruction* input, Instruction* kernel,
                     Instruction* first, int64_t taps) {
  const int axis = LongestAxis(convolution);
  const ConvolutionAxes axes(convolution);
  xla::Window windows = convolution->window();
  for (xla::WindowDimension& window : *windows.mutable_dimensions()) {
    window.set_padding_low(0);
    window.set_padding_high(0);
    window.set_base_dilation(1);
  }
  xla::WindowDimension& window = *windows.mutable_dimensions(axis);
  const int64_t length = DimsOf(input)[axes.input[axis + 1]] -
                         (window.size() - taps) * window.window_dilation();
  window.set_size(taps);
  Instruction* start =
      MakeBinaryHlo(Op::kMultiply, first,
                    xla::MakeScalarLike(first, window.window_dilation()))
          .value();
  input = DynamicSlice(input, axes.input[axis + 1], start, length);
  Instruction* part = Add(
      sum, convolution->CloneWithNewOperands(
               convolution->shape(),
               {input, DynamicSlice(kernel, axes.kernel[axis], first, taps)}));
  part->set_window(windows);
  sum = MakeBinaryHlo(Op::kAdd, sum, part).value();
  CHECK_OK(kExpandConvolution.build({.anchor = part}));
  return sum;
}

absl::Status Build(const Site& site) {
  Instruction *x = site.anchor, *input = PaddedInput(x),
              *kernel = x->mutable_operand(1);
  const int32_t taps = x->window().dimensions(LongestAxis(x)).size();
  const int32_t each = std::max<int32_t>(kUsualTerms / TermsOfTap(x), 1),
                rest = taps % each;
  Instruction* sum =
      Filled(x, xla::LiteralUtil::Zero(x->shape().element_type()));
  if (rest > 0)
    sum = AddTaps(x, sum, input, kernel,
                  xla::MakeR0ConstantHlo(x->parent(), taps - rest), rest);
  const auto step =
      [&](Instruction* trip,
          const Instructions& now) -> absl::StatusOr<Instructions> {
    Instruction* first =
        MakeBinaryHlo(Op::kMultiply, trip, xla::MakeScalarLike(trip, each))
            .value();
    return Instructions{AddTaps(x, now[0], now[1], now[2], first, each), now[1],
                        now[2]};
  };
  ABSL_ASSIGN_OR_RETURN(
      const Instructions state,
      xla::WhileUtil::MakeCountedLoop(
          x->parent(), taps / each, {sum, input, kernel}, step, x->metadata()));
  return x->ReplaceAllUsesWith(state[0]);
}

}  // namespace

const Rewrite kLoopConvolution = {
    .name = "loop-convolution",
    .where = "a convolution with few channels and a large kernel",
    .help = "compute a convolution in a loop over its taps",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kConvolutions,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kConvolution>,
    .needs_simplifying = true,
};

}  // namespace xla_ml
