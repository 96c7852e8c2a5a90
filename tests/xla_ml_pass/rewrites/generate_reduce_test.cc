#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[$0,$1] parameter(0)
      ROOT y = f32[$0] reduce(sine(x), f32[] constant(0)), dimensions={1},
                                                           to_apply=sum
    })";

TEST(GenerateReduce, KeepsASumFromTheLibrary) {
  const Rewritten result =
      Take("generate-reduce", absl::Substitute(kHlo, 67, 131));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" reduce-precision("), 1);
}

TEST(GenerateReduce, LeavesOneThatTheLibraryDoesNotGet) {
  EXPECT_EQ(Take("generate-reduce", absl::Substitute(kHlo, 5, 7)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
