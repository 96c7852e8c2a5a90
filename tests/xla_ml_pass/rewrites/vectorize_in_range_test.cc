#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      ROOT y = $0[5,17] sine($0[5,17] parameter(0))
    })";

TEST(VectorizeInRange, KeepsTheSineForHugeArguments) {
  const Rewritten result =
      Take("vectorize-in-range", absl::Substitute(kHlo, "f64"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" sine("), 1);
  EXPECT_EQ(result.Count(" conditional("), 1);
}

TEST(VectorizeInRange, LeavesHalves) {
  EXPECT_EQ(Take("vectorize-in-range", absl::Substitute(kHlo, "f16")).sites, 0);
}

}  // namespace
}  // namespace xla_ml
