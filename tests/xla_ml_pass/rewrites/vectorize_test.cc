#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      ROOT y = $0[5,17] sine($0[5,17] parameter(0))
    })";

TEST(Vectorize, WritesASineAsArithmetic) {
  const Rewritten result = Take("vectorize", absl::Substitute(kHlo, "f32"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" sine("), 0);
}

TEST(Vectorize, LeavesASineOfDoubles) {
  EXPECT_EQ(Take("vectorize", absl::Substitute(kHlo, "f64")).sites, 0);
}

}  // namespace
}  // namespace xla_ml
