#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      x = f32[$0,9] parameter(0)
      both = f32[$0,18] concatenate(sine(x), cosine(x)), dimensions={1}
      ROOT y = f32[$0,18] multiply(both, both)
    })";

TEST(MaterializeParts, KeepsTheWholeAndEachPart) {
  const Rewritten result =
      Take("materialize-parts", absl::Substitute(kHlo, 17));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count("f32[17,9]{1,0} add-dependency("), 2);
  EXPECT_EQ(result.Count("f32[17,18]{1,0} add-dependency("), 1);
}

TEST(MaterializeParts, LeavesAnEmptyArray) {
  EXPECT_EQ(Take("materialize-parts", absl::Substitute(kHlo, 0)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
