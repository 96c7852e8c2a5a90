#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[2,9,3] parameter(0)
      w = f32[4,3,5] parameter(1)
      ROOT y = convolution(x, w), window={size=4 $0}, dim_labels=b0f_0io->b0f
    })";

TEST(ConvolveByDot, MultipliesNoZerosOfATransposedOne) {
  const Rewritten result =
      Take("convolve-by-dot", absl::Substitute(kHlo, "lhs_dilate=2"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" convolution("), 0);
  EXPECT_EQ(result.Count(" dot("), 1);
}

TEST(ConvolveByDot, LeavesAStride) {
  EXPECT_EQ(Take("convolve-by-dot", absl::Substitute(kHlo, "stride=2")).sites,
            0);
}

}  // namespace
}  // namespace xla_ml
