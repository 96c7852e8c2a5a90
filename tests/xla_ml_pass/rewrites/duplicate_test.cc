#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      rows = f32[$0,$0] broadcast(f32[$0] parameter(0)), dimensions={0}
      columns = f32[$0,$0] broadcast(f32[$0] parameter(1)), dimensions={1}
      shared = f32[$0,$0] tanh(subtract(rows, columns))
      ROOT y = tuple(multiply(shared, rows), multiply(shared, columns))
    })";

TEST(Duplicate, ComputesItForEachUser) {
  const Rewritten result = Take("duplicate", absl::Substitute(kHlo, 300));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" tanh("), 2);
}

TEST(Duplicate, LeavesASmallValue) {
  EXPECT_EQ(Take("duplicate", absl::Substitute(kHlo, 9)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
