#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[$0,5] parameter(0)
      zero = f32[] constant(0)
      ROOT y = f32[$0,5] reduce-window(x, zero), to_apply=sum,
                         window={size=$0x1 pad=$1_0x0_0}
    })";

TEST(ScanInLoop, AddsEachRowOnce) {
  const Rewritten result = Take("scan-in-loop", absl::Substitute(kHlo, 33, 32));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" reduce-window("), 0);
  EXPECT_EQ(result.Count(" while("), 1);
}

TEST(ScanInLoop, LeavesASumTooLongToAddInSequence) {
  EXPECT_EQ(Take("scan-in-loop", absl::Substitute(kHlo, 9000, 8999)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
