#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[2,9,$0] parameter(0)
      w = f32[3,$0,5] parameter(1)
      ROOT y = f32[2,9,5] convolution(x, w), window={size=3 pad=1_1},
                                             dim_labels=b0f_0io->b0f
    })";

TEST(ExpandConvolution, SumsShiftedInputs) {
  const Rewritten result =
      Take("expand-convolution", absl::Substitute(kHlo, 2));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" convolution("), 0);
}

TEST(ExpandConvolution, LeavesOneOfManyTerms) {
  EXPECT_EQ(Take("expand-convolution", absl::Substitute(kHlo, 44)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
