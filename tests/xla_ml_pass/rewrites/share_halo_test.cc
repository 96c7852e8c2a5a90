#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[5,40] parameter(0)
      other = f32[5,40] parameter(1)
      last = f32[5,1] slice($0), slice={[0:5], [39:40]}
      first = f32[5,1] slice($0), slice={[0:5], [0:1]}
      head = f32[5,39] slice(x), slice={[0:5], [0:39]}
      tail = f32[5,39] slice(x), slice={[0:5], [1:40]}
      a = f32[5,40] concatenate(last, head), dimensions={1}
      b = f32[5,40] concatenate(tail, first), dimensions={1}
      ROOT y = f32[5,40] subtract(a, b)
    })";

TEST(ShareHalo, CopiesOnceForBothRolls) {
  const Rewritten result = Take("share-halo", absl::Substitute(kHlo, "x"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" concatenate("), 1);
  EXPECT_GT(result.Count("f32[5,42]"), 0);
}

TEST(ShareHalo, LeavesTheEdgesOfAnotherArray) {
  EXPECT_EQ(Take("share-halo", absl::Substitute(kHlo, "other")).sites, 0);
}

}  // namespace
}  // namespace xla_ml
