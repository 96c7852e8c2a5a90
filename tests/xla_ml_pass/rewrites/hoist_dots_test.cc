#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    goes_on {
      state = (s32[], f32[1,8], f32[20,8], f32[8,8]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      ROOT more = pred[] compare(i, s32[] constant(20)), direction=LT
    }
    step {
      state = (s32[], f32[1,8], f32[20,8], f32[8,8]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      j = s32[] add(i, s32[] constant(1))
      h = f32[1,8] get-tuple-element(state), index=1
      xs = f32[20,8] get-tuple-element(state), index=2
      w = f32[8,8] get-tuple-element(state), index=3
      x = f32[1,8] dynamic-slice(xs, i, s32[] constant(0)),
                   dynamic_slice_sizes={1,8}
      z = f32[1,8] dot($0, w), lhs_contracting_dims={1},
                               rhs_contracting_dims={0}
      ROOT next = tuple(j, tanh(add(h, z)), xs, w)
    }
    ENTRY main {
      start = tuple(s32[] constant(0), f32[1,8] parameter(0),
                    f32[20,8] parameter(1), f32[8,8] parameter(2))
      loop = while(start), condition=goes_on, body=step
      ROOT end = get-tuple-element(loop), index=1
    })";

TEST(HoistDots, MultipliesAllInputsAtOnce) {
  const Rewritten result = Take("hoist-dots", absl::Substitute(kHlo, "x"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" dot("), 1);
  EXPECT_EQ(result.Count("f32[20,8]{1,0} dot("), 1);
}

TEST(HoistDots, LeavesTheRecurrence) {
  EXPECT_EQ(Take("hoist-dots", absl::Substitute(kHlo, "add(x, h)")).sites, 0);
}

}  // namespace
}  // namespace xla_ml
