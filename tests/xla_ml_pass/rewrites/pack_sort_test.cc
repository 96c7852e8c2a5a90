#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    less {
      a = $0[] parameter(0)
      b = $0[] parameter(1)
      ROOT c = pred[] compare(a, b), direction=LT, type=TOTALORDER
    }
    ENTRY main {
      x = $0[5,17] parameter(0)
      ROOT y = $0[5,17] sort(x), dimensions={1}, is_stable=$1, to_apply=less
    })";

TEST(PackSort, SortsIntegersThatHoldKeyAndPlace) {
  const Rewritten result =
      Take("pack-sort", absl::Substitute(kHlo, "f32", "true"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_GT(result.Count("64[5,17]"), 0);
}

TEST(PackSort, LeavesAKeyThatFillsTheInteger) {
  EXPECT_EQ(Take("pack-sort", absl::Substitute(kHlo, "f64", "true")).sites, 0);
}

TEST(PackSort, LeavesASortThatMayReorderTies) {
  EXPECT_EQ(Take("pack-sort", absl::Substitute(kHlo, "f32", "false")).sites, 0);
}

}  // namespace
}  // namespace xla_ml
