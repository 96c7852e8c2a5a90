#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

TEST(RunAgain, RepeatsAProductThatLiesIdle) {
  const Rewritten result = Take("run-again", R"(
      ENTRY main {
        a = f32[200,8] parameter(0)
        b = f32[8,200] parameter(1)
        c = f32[8,200] parameter(2)
        ab = f32[200,200] dot(a, b), lhs_contracting_dims={1},
            rhs_contracting_dims={0}
        ac = f32[200,200] dot(a, c), lhs_contracting_dims={1},
            rhs_contracting_dims={0}
        first = f32[200,8] dot(ab, a), lhs_contracting_dims={1},
            rhs_contracting_dims={0}
        second = f32[200,8] dot(ac, first), lhs_contracting_dims={1},
            rhs_contracting_dims={0}
        ROOT third = f32[200,8] dot(ab, second), lhs_contracting_dims={1},
            rhs_contracting_dims={0}
      })");
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count("f32[200,200]{1,0} fusion("), 3);
}

TEST(RunAgain, LeavesResultsThatAreUsedAtOnce) {
  EXPECT_EQ(Take("run-again", R"(
      ENTRY main {
        a = f32[200,8] parameter(0)
        b = f32[8,200] parameter(1)
        ab = f32[200,200] dot(a, b), lhs_contracting_dims={1},
            rhs_contracting_dims={0}
        ROOT y = f32[200,8] dot(ab, a), lhs_contracting_dims={1},
            rhs_contracting_dims={0}
      })")
                .sites,
            0);
}

}  // namespace
}  // namespace xla_ml
