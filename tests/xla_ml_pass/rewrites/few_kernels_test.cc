#include "absl/strings/str_replace.h"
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

// Each layer's product has 32 terms.
std::string Layers(int count) {
  std::string hlo = R"(
    ENTRY main {
      x0 = f32[4,32] parameter(0)
      w = f32[32,32] parameter(1))";
  for (int i = 0; i < count; ++i) {
    absl::SubstituteAndAppend(&hlo, R"(
      p$0 = f32[4,32] dot(x$0, w), lhs_contracting_dims={1},
                                   rhs_contracting_dims={0}
      x$1 = f32[4,32] add(tanh(multiply(p$0, p$0)), x$0))",
                              i, i + 1);
  }
  return hlo + "}";
}

TEST(FewKernels, WritesOutSmallProductsUnlessThereAreMany) {
  EXPECT_EQ(Take("few-kernels", Layers(8)).Count(" dot("), 0);
  const Rewritten many = Take("few-kernels", Layers(17));
  EXPECT_EQ(many.sites, 1);
  EXPECT_EQ(many.Count(" dot("), 17);
}

// A loop with the given instructions from `x` and `i` to `y`.
std::string LoopOf(const std::string& work) {
  return absl::Substitute(R"(
    spread {
      p = f32[8] parameter(0)
      rows = f32[4000,8] broadcast(p), dimensions={1}
      places = f32[4000,8] iota(), iota_dimension=0
      wide = f32[4000,8] tanh(multiply(rows, places))
      s = f32[8] reduce(wide, f32[] constant(0)), dimensions={0}, to_apply=sum
      ROOT both = tuple(s, p)
    }
    goes_on {
      state = (s32[], f32[8], f32[2000,8], pred[]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      ROOT more = pred[] compare(i, s32[] constant(20)), direction=LT
    }
    step {
      state = (s32[], f32[8], f32[2000,8], pred[]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      x = f32[8] get-tuple-element(state), index=1
      table = f32[2000,8] get-tuple-element(state), index=2
      flag = pred[] get-tuple-element(state), index=3
      $0
      ROOT next = tuple(add(i, s32[] constant(1)), y, table, not(flag))
    }
    ENTRY main {
      start = tuple(s32[] constant(0), f32[8] parameter(0),
                    f32[2000,8] parameter(1), pred[] parameter(2))
      loop = while(start), condition=goes_on, body=step
      ROOT end = get-tuple-element(loop), index=1
    })",
                          work);
}

TEST(FewKernels, LeavesTheStateThatALaterCallMakes) {
  const Rewritten result = Take("few-kernels", LoopOf(R"(
      a = f32[8] tanh(negate(tanh(x)))
      later = call(a), to_apply=spread, frontend_attributes={inlineable="false"}
      y = f32[8] get-tuple-element(later), index=0)"));
  // The call keeps the loop out of the kernel.
  EXPECT_GT(result.text.find(" while("), result.text.find("ENTRY"));
  EXPECT_EQ(result.Count("xla_cpu_small_call"), 1);
}

TEST(FewKernels, TakesALargeArrayThatOnlyOneSliceReads) {
  const Rewritten result = Take("few-kernels", LoopOf(R"(
      flags = pred[2000,8] broadcast(flag), dimensions={}
      zeros = f32[2000,8] broadcast(f32[] constant(0)), dimensions={}
      row = f32[1,8] dynamic-slice(select(flags, table, zeros), i, s32[] constant(0)), dynamic_slice_sizes={1,8}
      y = f32[8] tanh(add(x, f32[8] reshape(row))))"));
  // The loop is inside the kernel.
  EXPECT_LT(result.text.find(" while("), result.text.find("ENTRY"));
  EXPECT_EQ(result.Count("xla_cpu_small_call"), 1);
}

TEST(FewKernels, TakesALoopWhoseLargeInputIsComputed) {
  const std::string hlo = absl::StrReplaceAll(
      LoopOf(R"(
      row = f32[1,8] dynamic-slice(table, i, s32[] constant(0)), dynamic_slice_sizes={1,8}
      y = f32[8] tanh(add(x, f32[8] reshape(row))))"),
      {{"f32[2000,8] parameter(1)", "tanh(f32[2000,8] parameter(1))"}});
  const Rewritten result = Take("few-kernels", hlo);
  EXPECT_LT(result.text.find(" while("), result.text.find("ENTRY"));
  EXPECT_EQ(result.Count("xla_cpu_small_call"), 1);
}

TEST(FewKernels, LeavesLargeArrays) {
  EXPECT_EQ(Take("few-kernels", absl::Substitute(kHlo, 50000)).sites, 0);
}

}  // namespace
}  // namespace xla_ml
