#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    either {
      ROOT c = pred[] or(pred[] parameter(0), pred[] parameter(1))
    }
    goes_on {
      state = (f32[100], f32[100]) parameter(0)
      x = f32[100] get-tuple-element(state), index=0
      limit = f32[100] broadcast(f32[] constant(50))
      each = pred[100] compare(x, limit), direction=LT
      ROOT any = pred[] reduce(each, pred[] constant(false)), dimensions={0},
                                                              to_apply=either
    }
    step {
      state = (f32[100], f32[100]) parameter(0)
      x = f32[100] get-tuple-element(state), index=0
      total = f32[100] get-tuple-element(state), index=1
      limit = f32[100] broadcast(f32[] constant(50))
      each = pred[100] compare(x, limit), direction=LT
      ones = f32[100] broadcast(f32[] constant(1))
      y = f32[100] select(each, add(abs(x), ones), x)
      ROOT next = tuple(y, $0)
    }
    ENTRY main {
      x = f32[100] parameter(0)
      ROOT loop = while(tuple(x, x)), condition=goes_on, body=step
    })";

TEST(StopLanes, TestsEachBlockOnItsOwn) {
  const Rewritten result =
      Take("stop-lanes",
           absl::Substitute(kHlo, "select(each, add(total, x), total)"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" while("), 2);
  EXPECT_GT(result.Count("pred[32]{0} compare("), 0);
}

TEST(StopLanes, LeavesALaneThatGoesOnAfterItsEnd) {
  EXPECT_EQ(Take("stop-lanes", absl::Substitute(kHlo, "add(total, x)")).sites,
            0);
}

}  // namespace
}  // namespace xla_ml
