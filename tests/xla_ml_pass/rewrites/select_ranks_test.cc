#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    less {
      a = f32[] parameter(0)
      b = f32[] parameter(1)
      ROOT c = pred[] compare(a, b), direction=LT, type=TOTALORDER
    }
    ENTRY main {
      x = f32[1000] parameter(0)
      sorted = f32[1000] sort(x), dimensions={0}, is_stable=true, to_apply=less
      ROOT y = f32[$0] slice(sorted), slice={[0:$0]}
    })";

TEST(SelectRanks, FindsAFewRanksWithNoSort) {
  const Rewritten result = Take("select-ranks", absl::Substitute(kHlo, 2));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" sort("), 0);
}

TEST(SelectRanks, LeavesASortThatIsReadWidely) {
  EXPECT_EQ(Take("select-ranks", absl::Substitute(kHlo, 100)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
