#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    goes_on {
      state = (s32[], f32[4,4,4], f32[3,4,4]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      ROOT more = pred[] compare(i, s32[] constant(2)), direction=LT
    }
    step {
      state = (s32[], f32[4,4,4], f32[3,4,4]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      j = s32[] add(i, s32[] constant(1))
      x = f32[4,4,4] get-tuple-element(state), index=1
      w = f32[3,4,4] get-tuple-element(state), index=2
      y = f32[4,4,4] convolution(x, w), window={size=3 pad=1_1}, dim_labels=$0
      ROOT next = tuple(j, tanh(y), w)
    }
    ENTRY main {
      start = tuple(s32[] constant(0), f32[4,4,4] parameter(0),
                    f32[3,4,4] parameter(1))
      loop = while(start), condition=goes_on, body=step
      ROOT end = get-tuple-element(loop), index=1
    })";

TEST(ReorderConvolution, PutsTheChannelsLast) {
  const Rewritten result =
      Take("reorder-convolution", absl::Substitute(kHlo, "bf0_0io->bf0"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count("dim_labels=b0f_0io->b0f"), 1);
}

TEST(ReorderConvolution, ReversesAKernelThatIsReadBackwards) {
  const Rewritten result = Take("reorder-convolution", R"(
      ENTRY main {
        x = f32[2,9,8,3] parameter(0)
        w = f32[3,2,3,5] parameter(1)
        ROOT y = f32[2,5,7,5] convolution(x, w), dim_labels=b01f_01io->b01f,
            window={size=3x2 rhs_dilate=2x1 rhs_reversal=1x0}
      })");
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count("rhs_reversal"), 0);
}

TEST(ReorderConvolution, LeavesThemThere) {
  EXPECT_EQ(
      Take("reorder-convolution", absl::Substitute(kHlo, "b0f_0io->b0f")).sites,
      0);
}

}  // namespace
}  // namespace xla_ml
