#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[$0,$1] cbrt(f32[$0,$1] parameter(0))
      ROOT y = f32[$0] reduce(x, f32[] constant(0)), dimensions={1},
                                                           to_apply=sum
    })";

TEST(FuseReduce, NeedsNoBufferForTheTerms) {
  const Rewritten result =
      Take("fuse-reduce", absl::Substitute(kHlo, 670, 131));
  EXPECT_EQ(result.sites, 1);
  EXPECT_LT(result.memory, 0.1);
}

TEST(FuseReduce, LeavesASumTooLongToAddInSequence) {
  EXPECT_EQ(Take("fuse-reduce", absl::Substitute(kHlo, 2, 9000)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
