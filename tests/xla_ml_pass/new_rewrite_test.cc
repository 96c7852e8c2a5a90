// A rewrite that is added later changes the meaning of no stored plan.

#include "gtest/gtest.h"
#include "xla/debug_options_flags.h"
#include "xla_ml_pass/analysis/instructions.h"
#include "xla_ml_pass/driver/episode.h"
#include "xla_ml_pass/module/module_io.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {
namespace {

// Only the second dot is a site today.
constexpr char kHlo[] = R"(
    HloModule m
    ENTRY main {
      a = f32[17,40] parameter(0)
      b = f32[40,3] parameter(1)
      c = f32[3,33] parameter(2)
      ab = f32[17,3] dot(a, b), lhs_contracting_dims={1},
                                rhs_contracting_dims={0}
      ROOT abc = f32[17,33] dot(ab, c), lhs_contracting_dims={1},
                                        rhs_contracting_dims={0}
    })";

std::vector<Site> FindEveryDot(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, xla::HloPredicateIsOp<Op::kDot>))
    sites.push_back({.anchor = x, .region = {x}});
  return sites;
}

const Rewrite kAnyDot = {
    .name = "any-dot",
    .where = "a dot",
    .help = "nothing",
    .may_change = Numerics::kNothing,
    .kind = SiteKind::kDots,
    .find = FindEveryDot,
    .build = [](const Site&) { return absl::OkStatus(); },
};

// The key of the site that the step finds.
std::string KeyOf(const ActionTable& actions, const std::string& step) {
  const Problem problem(actions, Machine(), Lower);
  const ModulePtr module =
      LoadModule({"test", kHlo}, xla::GetDebugOptionsFromFlags(), 1).value();
  EpisodeOptions options;
  options.pinned = ParseSteps(actions, {step}).value();
  return RunEpisode(problem, nullptr, *module, options).value().steps.at(0).key;
}

TEST(ANewRewrite, KeepsTheNumbersAndKeysOfOlderSites) {
  ActionTable extended = CpuActions();
  extended.push_back(ActionOf(kAnyDot));
  const std::string key = KeyOf(CpuActions(), "expand-dot@0");
  EXPECT_EQ(KeyOf(extended, "expand-dot@0"), key);
  EXPECT_EQ(KeyOf(extended, "any-dot@0"), key);
  EXPECT_NE(KeyOf(extended, "any-dot@1"), key);
}

}  // namespace
}  // namespace xla_ml
