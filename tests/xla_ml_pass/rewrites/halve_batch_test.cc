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

TEST(HalveBatch, ComputesOnHalves) {
  const Rewritten result = Take("halve-batch", absl::Substitute(kHlo, 256));
  EXPECT_EQ(result.sites, 1);
  EXPECT_GT(result.Count("f32[128,640]"), 0);
  EXPECT_LT(result.memory, 0.7);
}

TEST(HalveBatch, LeavesAnOddBatch) {
  EXPECT_EQ(Take("halve-batch", absl::Substitute(kHlo, 243)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
