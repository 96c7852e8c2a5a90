#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
    goes_on {
      state = (s32[], c64[64]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      ROOT more = pred[] compare(i, s32[] constant(20)), direction=LT
    }
    step {
      state = (s32[], c64[64]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      x = c64[64] get-tuple-element(state), index=1
      y = c64[64] $0
      ROOT next = tuple(add(i, s32[] constant(1)), y)
    }
    ENTRY main {
      start = tuple(s32[] constant(0), c64[64] parameter(0))
      ROOT end = while(start), condition=goes_on, body=step
    })";

TEST(OneKernel, MarksTheLoopAsOneCall) {
  const Rewritten result =
      Take("one-kernel", absl::Substitute(kHlo, "sine(x)"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_GT(result.Count("xla_cpu_small_call"), 0);
}

TEST(OneKernel, LeavesALoopThatNeedsALibrary) {
  EXPECT_EQ(
      Take("one-kernel",
           absl::Substitute(kHlo, "fft(x), fft_type=FFT, fft_length={64}"))
          .sites,
      0);
}

}  // namespace
}  // namespace xla_ml
