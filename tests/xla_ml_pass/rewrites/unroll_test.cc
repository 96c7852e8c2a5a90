#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    goes_on {
      state = (s32[], f32[17]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      ROOT more = pred[] compare(i, s32[] constant($0)), direction=LT
    }
    step {
      state = (s32[], f32[17]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      x = f32[17] get-tuple-element(state), index=1
      y = f32[17] sine(x)
      ROOT next = tuple(add(i, s32[] constant(1)), y)
    }
    ENTRY main {
      start = tuple(s32[] constant(0), f32[17] parameter(0))
      ROOT end = while(start), condition=goes_on, body=step
    })";

TEST(Unroll, RepeatsTheBody) {
  const Rewritten result = Take("unroll", absl::Substitute(kHlo, 3));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" while("), 0);
  EXPECT_EQ(result.Count(" sine("), 3);
}

TEST(Unroll, LeavesALongLoop) {
  EXPECT_EQ(Take("unroll", absl::Substitute(kHlo, 13)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
