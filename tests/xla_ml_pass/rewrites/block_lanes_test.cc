#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    goes_on {
      state = (s32[], f32[1000]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      ROOT more = pred[] compare(i, s32[] constant(20)), direction=LT
    }
    step {
      state = (s32[], f32[1000]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      j = s32[] add(i, s32[] constant(1))
      x = f32[1000] get-tuple-element(state), index=1
      y = f32[1000] $0
      ROOT next = tuple(j, tanh(add(x, y)))
    }
    ENTRY main {
      start = tuple(s32[] constant(0), f32[1000] parameter(0))
      loop = while(start), condition=goes_on, body=step
      ROOT end = get-tuple-element(loop), index=1
    })";

TEST(BlockLanes, RunsTheLoopOnBlocks) {
  const Rewritten result =
      Take("block-lanes", absl::Substitute(kHlo, "multiply(x, x)"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" while("), 2);
  EXPECT_GT(result.Count("f32[256]{0} tanh("), 0);
}

TEST(BlockLanes, LeavesLanesThatMix) {
  EXPECT_EQ(
      Take("block-lanes", absl::Substitute(kHlo, "reverse(x), dimensions={0}"))
          .sites,
      0);
}

}  // namespace
}  // namespace xla_ml
