#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[24,24] parameter(0)
      zero = f32[] constant(0)
      ROOT y = f32[$1,$1] reduce-window(x, zero), to_apply=sum,
                          window={size=$0x$0 stride=$0x$0}
    })";

TEST(ExpandWindow, PoolsFromStridedSlices) {
  const Rewritten result = Take("expand-window", absl::Substitute(kHlo, 2, 12));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" reduce-window("), 0);
  EXPECT_EQ(result.Count(" slice("), 4);
}

TEST(ExpandWindow, LeavesAWindowOfManyTerms) {
  EXPECT_EQ(Take("expand-window", absl::Substitute(kHlo, 6, 4)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
