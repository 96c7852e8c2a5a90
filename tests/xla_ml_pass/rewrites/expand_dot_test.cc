#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      a = f32[17,$0] parameter(0)
      b = f32[$0,33] parameter(1)
      ROOT c = f32[17,33] dot(a, b), lhs_contracting_dims={1},
                                     rhs_contracting_dims={0}
    })";

TEST(ExpandDot, WritesAShortSumOut) {
  const Rewritten result = Take("expand-dot", absl::Substitute(kHlo, 3));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" dot("), 0);
  EXPECT_EQ(result.Count(" multiply("), 3);
}

TEST(ExpandDot, LeavesALongSum) {
  EXPECT_EQ(Take("expand-dot", absl::Substitute(kHlo, 11)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
