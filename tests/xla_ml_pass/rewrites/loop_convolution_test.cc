#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[1,1,700] parameter(0)
      w = f32[1,1,$0] parameter(1)
      ROOT y = convolution(x, w), window={size=$0}, dim_labels=bf0_oi0->bf0
    })";

TEST(LoopConvolution, LoopsOverTheTaps) {
  const Rewritten result =
      Take("loop-convolution", absl::Substitute(kHlo, 200));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" convolution("), 0);
  EXPECT_EQ(result.Count(" while("), 1);
}

TEST(LoopConvolution, LeavesASmallKernel) {
  EXPECT_EQ(Take("loop-convolution", absl::Substitute(kHlo, 9)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
