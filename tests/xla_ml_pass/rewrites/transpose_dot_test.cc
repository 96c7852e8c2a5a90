#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      a = f32[90,90] parameter(0)
      b = f32[90,5] parameter(1)
      ROOT c = f32[90,5] dot(a, b), lhs_contracting_dims={$0},
                                    rhs_contracting_dims={0}
    })";

TEST(TransposeDot, TransposesTheSmallerSide) {
  const Rewritten result = Take("transpose-dot", absl::Substitute(kHlo, 0));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count("f32[5,90]{1,0} dot("), 1);
}

TEST(TransposeDot, LeavesWhatTheLibraryTakes) {
  EXPECT_EQ(Take("transpose-dot", absl::Substitute(kHlo, 1)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
