#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[2,9,5] parameter(0)
      d = f32[2,7,5] parameter(1)
      ROOT g = convolution(x, d), window={size=7}, dim_labels=f0b_i0o->0bf,
                                  batch_group_count=$0
    })";

TEST(SumTaps, SumsEachTapInALoop) {
  const Rewritten result = Take("sum-taps", absl::Substitute(kHlo, 5));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" convolution("), 0);
  EXPECT_EQ(result.Count(" while("), 1);
}

TEST(SumTaps, LeavesADenseGradient) {
  EXPECT_EQ(Take("sum-taps", absl::Substitute(kHlo, 1)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
