#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[$0,16] parameter(0)
      w = f32[16,640] parameter(1)
      hidden = f32[$0,640] dot(x, w), lhs_contracting_dims={1},
                                      rhs_contracting_dims={0}
      ROOT y = f32[$0,16] dot(tanh(hidden), w), lhs_contracting_dims={1},
                                                rhs_contracting_dims={1}
    })";

TEST(SplitBatch, NeedsAFractionOfTheMemory) {
  const Rewritten result = Take("split-batch", absl::Substitute(kHlo, 256));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" while("), 1);
  EXPECT_LT(result.memory, 0.25);
}

TEST(SplitBatch, LeavesABatchOfOne) {
  EXPECT_EQ(Take("split-batch", absl::Substitute(kHlo, 1)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
