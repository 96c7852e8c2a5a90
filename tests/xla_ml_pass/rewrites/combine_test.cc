#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "tests/xla_ml_pass/rewrites/harness.h"
#include "xla/hlo/evaluator/hlo_evaluator.h"
#include "xla/hlo/parser/hlo_parser.h"
#include "xla_ml_pass/rules/value_ranges.h"

namespace xla_ml {
namespace {

constexpr char kWrapped[] = R"(
    ENTRY main {
      given = s32[9] $0
      i = s32[9] reverse(given), dimensions={0}
      zeros = s32[9] broadcast(s32[] constant(0)), dimensions={}
      nines = s32[9] broadcast(s32[] constant(9)), dimensions={}
      is_low = pred[9] compare(i, zeros), direction=LT
      ROOT j = s32[9] select(is_low, s32[9] add(i, nines), i)
    })";

TEST(Combine, DropsTheWrappingOfAnIndexThatIsInRange) {
  const Rewritten result =
      Take("combine", absl::Substitute(kWrapped, "iota(), iota_dimension=0"));
  EXPECT_EQ(result.sites, 1);
  EXPECT_EQ(result.Count(" select("), 0);
}

TEST(Combine, LeavesThatOfAnUnknownIndex) {
  EXPECT_EQ(Take("combine", absl::Substitute(kWrapped, "parameter(0)")).sites,
            0);
}

// x and y are a few neighbouring numbers each, in all pairs.
constexpr char kPairs[] = R"(HloModule m
    sum { ROOT c = $0[] add($0[] parameter(0), $0[] parameter(1)) }
    most { ROOT c = $0[] maximum($0[] parameter(0), $0[] parameter(1)) }
    ENTRY main {
      steps = $0[5,4] iota(), iota_dimension=0
      first = $0[5,4] broadcast($0[] constant($1)), dimensions={}
      x = $0[5,4] add(first, steps)
      y = $0[5,4] broadcast($0[4] constant({$2})), dimensions={1}
      less = pred[5,4] compare(x, y), direction=LT
      $3
    })";

TEST(ValueRanges, HoldWhatXlaComputes) {
  std::vector<std::string> lasts = {
      "clamp(y, x, negate(y))",
      "select(less, subtract(y, x), subtract(x, y))",
      "select(not(less), add(x, y), negate(x))",
      "compare(x, y), direction=GE",
      "compare(x, y), direction=EQ",
      "compare(x, y), direction=NE",
      "pred[5,4] convert(x)",
      "u16[5,4] convert(x)",
      "s8[5,4] convert(f32[5,4] convert(multiply(x, y)))",
      "$0[5] reduce(x, $0[] constant(0)), dimensions={1}, to_apply=sum",
      "$0[5] reduce(y, $0[] constant(3)), dimensions={1}, to_apply=most",
      "not(x)",
      "negate(x)"};
  for (const char* name :
       {"add", "subtract", "multiply", "divide", "remainder", "and", "or",
        "xor", "maximum", "minimum", "shift-left", "shift-right-logical",
        "shift-right-arithmetic"})
    lasts.push_back(absl::StrCat(name, "(x, y)"));
  std::mt19937 random(0);
  int informative = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const bool is_signed = random() % 2;
    const char* type = is_signed ? "s8" : "u8";
    const auto draw = [&] {
      const int near_zero = random() % 12, anywhere = random() % 250;
      return random() % 2 ? near_zero - 6 * is_signed
                          : anywhere - 128 * is_signed;
    };
    const int first = draw(), other = draw(), step = random() % 2;
    const std::string& last = lasts[trial % lasts.size()];
    const std::string hlo = absl::Substitute(
        kPairs, type, first,
        absl::StrJoin({other, other + step, other + step, other + 2 * step},
                      ","),
        absl::StrCat("ROOT z = ", absl::Substitute(last, type)));
    const auto module = xla::ParseAndReturnUnverifiedModule(hlo).value();
    const Instruction* root = module->entry_computation()->root_instruction();
    const Interval bounds = ValueRanges(*module)[root];
    const xla::Literal values =
        xla::HloEvaluator()
            .Evaluate(*module->entry_computation(),
                      absl::Span<const xla::Literal* const>())
            .value()
            .Convert(xla::S32)
            .value();
    for (int value : values.data<int32_t>())
      ASSERT_TRUE(bounds.Contains(Interval::Point(value))) << value << hlo;
    informative += !bounds.Contains(Interval::Of(root->shape().element_type()));
  }
  EXPECT_GT(informative, 1000);
}

}  // namespace
}  // namespace xla_ml
