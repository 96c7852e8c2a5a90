#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[$0] parameter(0)
      rows = f32[$0,$0] broadcast(x), dimensions={0}
      columns = f32[$0,$0] broadcast(x), dimensions={1}
      pairs = f32[$0,$0] sine(subtract(rows, columns))
      ROOT y = f32[$0] reduce(pairs, f32[] constant(0)), dimensions={1},
                                                         to_apply=sum
    })";

TEST(Block, NeverHoldsAllPairs) {
  const Rewritten result = Take("block", absl::Substitute(kHlo, 512));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" while("), 1);
  EXPECT_EQ(result.Count("f32[512,512]"), 0);
}

TEST(Block, LeavesASmallTemporary) {
  EXPECT_EQ(Take("block", absl::Substitute(kHlo, 9)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
