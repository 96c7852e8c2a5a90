#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    argmax {
      a = f32[] parameter(0)
      i = s32[] parameter(1)
      b = f32[] parameter(2)
      j = s32[] parameter(3)
      greater = pred[] compare(a, b), direction=GT
      is_nan = pred[] compare(a, a), direction=NE
      wins = pred[] or(greater, is_nan)
      equal = pred[] compare(a, b), direction=EQ
      in_order = pred[] compare(i, j), direction=$0
      keeps = pred[] or(wins, and(equal, in_order))
      ROOT best = (f32[], s32[]) tuple(select(wins, a, b), select(keeps, i, j))
    }
    ENTRY main {
      x = f32[5,67] parameter(0)
      places = s32[5,67] iota(), iota_dimension=1
      least = f32[] constant(-inf)
      zero = s32[] constant(0)
      best = (f32[5], s32[5]) reduce(x, places, least, zero), dimensions={1},
                                                              to_apply=argmax
      ROOT place = s32[5] get-tuple-element(best), index=1
    })";

TEST(PackArgmax, ReducesOneArray) {
  const Rewritten result = Take("pack-argmax", absl::Substitute(kHlo, "LT"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_GT(result.Count("64[5,67]"), 0);
}

TEST(PackArgmax, LeavesOneThatPicksTheLastOfATie) {
  EXPECT_EQ(Take("pack-argmax", absl::Substitute(kHlo, "GT")).sites, 0);
}

}  // namespace
}  // namespace xla_ml
