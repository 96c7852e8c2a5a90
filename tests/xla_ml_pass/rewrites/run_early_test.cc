#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

TEST(RunEarly, FreesAProductBeforeTheNextIsMade) {
  const Rewritten result = Take("run-early@2", R"(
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
        ROOT third = f32[200,8] dot(ac, second), lhs_contracting_dims={1},
            rhs_contracting_dims={0}
      })");
  EXPECT_LT(result.memory, 0.6);
}

TEST(RunEarly, LeavesALoneKernel) {
  EXPECT_EQ(Take("run-early", R"(
      ENTRY main {
        ROOT y = f32[200,8] sine(f32[200,8] parameter(0))
      })")
                .sites,
            0);
}

}  // namespace
}  // namespace xla_ml
