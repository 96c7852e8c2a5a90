#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[5,40] parameter(0)
      places = s32[5,1] parameter(1)
      values = f32[5] parameter(2)
      y = f32[5,40] scatter(x, places, values), update_window_dims={},
          inserted_window_dims={1}, scatter_dims_to_operand_dims={1},
          input_batching_dims={0}, scatter_indices_batching_dims={0},
          index_vector_dim=1, to_apply=sum
      mask = pred[5,40] broadcast(pred[$0] parameter(3)), dimensions={$1}
      ROOT z = f32[5,40] select(mask, y, x)
    })";

TEST(MaskUpdates, SelectsAmongTheIndices) {
  const Rewritten result = Take("mask-updates", absl::Substitute(kHlo, 5, 0));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count("f32[5,40]{1,0} select("), 0);
}

TEST(MaskUpdates, LeavesAMaskThatVariesWithinALane) {
  EXPECT_EQ(Take("mask-updates", absl::Substitute(kHlo, 40, 1)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
