#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[67,$0] parameter(0)
      ROOT y = f32[67] reduce(sine(x), f32[] constant(0)), dimensions={1},
                                                           to_apply=sum
    })";

TEST(SplitNarrow, ComputesEachColumnApart) {
  const Rewritten result = Take("split-narrow", absl::Substitute(kHlo, 3));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" sine("), 3);
  EXPECT_EQ(result.Count(" reduce("), 0);
}

TEST(SplitNarrow, LeavesAWiderAxis) {
  EXPECT_EQ(Take("split-narrow", absl::Substitute(kHlo, 5)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
