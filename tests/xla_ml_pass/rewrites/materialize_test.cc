#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

TEST(Materialize, KeepsABroadcastValueInABuffer) {
  const Rewritten result = Take("materialize", R"(
      ENTRY main {
        wave = f32[17] sine(f32[17] parameter(0))
        spread = f32[17,300] broadcast(wave), dimensions={0}
        ROOT y = f32[17,300] multiply(spread, f32[17,300] parameter(1))
      })");
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count("f32[17]{0} add-dependency("), 1);
}

TEST(Materialize, LeavesAValueThatIsUsedOnce) {
  EXPECT_EQ(Take("materialize", R"(
      ENTRY main {
        wave = f32[17,300] sine(f32[17,300] parameter(0))
        ROOT y = f32[17,300] multiply(wave, f32[17,300] parameter(1))
      })")
                .sites,
            0);
}

}  // namespace
}  // namespace xla_ml
