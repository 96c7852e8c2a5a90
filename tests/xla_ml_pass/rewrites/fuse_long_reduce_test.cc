#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[$0] parameter(0)
      terms = f32[$0] reverse(x), dimensions={0}
      ROOT y = f32[] reduce(floor(terms), f32[] constant(0)), dimensions={0},
                                                              to_apply=sum
    })";

TEST(FuseLongReduce, NeedsNoBufferForTheTerms) {
  const Rewritten result =
      Take("fuse-long-reduce", absl::Substitute(kHlo, 100000));
  EXPECT_EQ(result.sites, 1);
  EXPECT_GT(result.Count("f32[50,2000]"), 0);
  EXPECT_LT(result.memory, 0.1);
}

TEST(FuseLongReduce, LeavesAShortSum) {
  EXPECT_EQ(Take("fuse-long-reduce", absl::Substitute(kHlo, 8000)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
