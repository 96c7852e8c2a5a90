#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    goes_on {
      state = (s32[], f32[40,17]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      ROOT more = pred[] compare(i, s32[] constant(5)), direction=LT
    }
    step {
      state = (s32[], f32[40,17]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      x = f32[40,17] get-tuple-element(state), index=1
      zero = s32[] constant(0)
      rows = f32[$0,17] dynamic-slice(x, i, zero), dynamic_slice_sizes={$0,17}
      y = f32[40,17] dynamic-update-slice(x, sine(rows), add(i, i), zero)
      ROOT next = tuple(add(i, s32[] constant(1)), y)
    }
    ENTRY main {
      start = tuple(s32[] constant(0), f32[40,17] parameter(0))
      ROOT end = while(start), condition=goes_on, body=step
    })";

TEST(ReadBeforeUpdate, KeepsTheRowInABuffer) {
  const Rewritten result =
      Take("read-before-update", absl::Substitute(kHlo, 2));
  EXPECT_EQ(result.sites, 1);
  EXPECT_GT(result.Count(" add-dependency("), 0);
}

TEST(ReadBeforeUpdate, LeavesAReadOfMostOfTheArray) {
  EXPECT_EQ(Take("read-before-update", absl::Substitute(kHlo, 30)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
