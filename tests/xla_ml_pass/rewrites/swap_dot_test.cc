#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

TEST(SwapDot, MultipliesFromTheOtherSide) {
  const Rewritten result = Take("swap-dot", R"(
      ENTRY main {
        a = f32[17,33] parameter(0)
        v = f32[17] parameter(1)
        t = f32[33,17] transpose(a), dimensions={1,0}
        ROOT y = f32[33] dot(t, v), lhs_contracting_dims={1},
                                    rhs_contracting_dims={0}
      })");
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" transpose("), 0);
}

TEST(SwapDot, LeavesAMatrixThatIsNotTransposed) {
  EXPECT_EQ(Take("swap-dot", R"(
      ENTRY main {
        a = f32[33,17] parameter(0)
        v = f32[17] parameter(1)
        ROOT y = f32[33] dot(a, v), lhs_contracting_dims={1},
                                    rhs_contracting_dims={0}
      })")
                .sites,
            0);
}

}  // namespace
}  // namespace xla_ml
