// Only jaxlib can call LAPACK, so tests/python/jax/test_linear_algebra.py has
// the cases that are rewritten.

#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    ENTRY main {
      a = $0[$1,$1] parameter(0)
      ROOT factor = ($0[$1,$1], s32[]) custom-call(a),
          custom_call_target="lapack_$2potrf_ffi",
          api_version=API_VERSION_TYPED_FFI, backend_config={uplo = 76 : ui8}
    })";

TEST(ExpandLinearAlgebra, LeavesALargeMatrix) {
  EXPECT_EQ(
      Take("expand-linear-algebra", absl::Substitute(kHlo, "f32", 17, "s"))
          .sites,
      0);
}

TEST(ExpandLinearAlgebra, LeavesComplexNumbers) {
  EXPECT_EQ(Take("expand-linear-algebra", absl::Substitute(kHlo, "c64", 3, "c"))
                .sites,
            0);
}

}  // namespace
}  // namespace xla_ml
