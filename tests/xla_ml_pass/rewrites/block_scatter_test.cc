#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    replace {
      a = f32[] parameter(0)
      ROOT b = f32[] parameter(1)
    }
    ENTRY main {
      table = f32[8] parameter(0)
      places = s32[200000,1] parameter(1)
      values = f32[200000] parameter(2)
      ROOT y = f32[8] scatter(table, places, abs(values)),
          update_window_dims={}, inserted_window_dims={0},
          scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=$0
    })";

TEST(BlockScatter, NeedsNoBufferForAllUpdates) {
  const Rewritten result = Take("block-scatter", absl::Substitute(kHlo, "sum"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" while("), 1);
  EXPECT_LT(result.memory, 0.5);
}

TEST(BlockScatter, LeavesAScatterWhoseOrderMatters) {
  EXPECT_EQ(Take("block-scatter", absl::Substitute(kHlo, "replace")).sites, 0);
}

}  // namespace
}  // namespace xla_ml
