#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    less {
      a = f32[] parameter(0)
      b = f32[] parameter(1)
      ROOT c = pred[] compare(a, b), direction=LT, type=TOTALORDER
    }
    goes_on {
      state = (s32[], f32[$0]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      ROOT more = pred[] compare(i, s32[] constant(20)), direction=LT
    }
    step {
      state = (s32[], f32[$0]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      j = s32[] add(i, s32[] constant(1))
      x = f32[$0] get-tuple-element(state), index=1
      r = f32[$0] reverse(x), dimensions={0}
      a = f32[$0] tanh(negate(r))
      b = f32[$0] sort(a), dimensions={0}, to_apply=less
      y = f32[$0] add(tanh(multiply(a, b)), x)
      ROOT next = tuple(j, y)
    }
    ENTRY main {
      start = tuple(s32[] constant(0), f32[$0] parameter(0))
      loop = while(start), condition=goes_on, body=step
      ROOT end = get-tuple-element(loop), index=1
    })";

TEST(FewKernels, MakesAKernelOnEachSideOfASort) {
  const Rewritten result = Take("few-kernels", absl::Substitute(kHlo, 17));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count("xla_cpu_small_call"), 2);
  EXPECT_EQ(result.Count(" sort("), 1);
}

TEST(FewKernels, LeavesLargeArrays) {
  EXPECT_EQ(Take("few-kernels", absl::Substitute(kHlo, 50000)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
