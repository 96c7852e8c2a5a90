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

TEST(TransposeNarrow, MovesTheLongAxisLast) {
  const Rewritten result = Take("transpose-narrow", absl::Substitute(kHlo, 9));
  EXPECT_EQ(result.sites, 1);
  EXPECT_GT(result.Count("f32[9,67]{1,0} sine("), 0);
}

TEST(TransposeNarrow, LeavesRowsThatFillAVector) {
  EXPECT_EQ(Take("transpose-narrow", absl::Substitute(kHlo, 17)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
