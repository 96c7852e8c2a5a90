#include "tests/xla_ml_pass/rewrites/harness.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/cpu/bench.h"
#include "xla_ml_pass/driver/episode.h"
#include "xla_ml_pass/frontends/input.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {
namespace {

constexpr int kMostSites = 16;

constexpr char kHeader[] = R"(HloModule test
sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
})";

TEST(EveryRewrite, HasASuiteOfItsName) {
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  std::vector<std::string> suites;
  for (int i = 0; i < tests.total_test_suite_count(); ++i)
    suites.push_back(absl::AsciiStrToLower(tests.GetTestSuite(i)->name()));
  for (const Rewrite* rewrite : Rewrites()) {
    EXPECT_TRUE(absl::c_linear_search(
        suites, absl::StrReplaceAll(rewrite->name, {{"-", ""}})))
        << rewrite->name;
  }
}

}  // namespace

int Rewritten::Count(const std::string& part) const {
  return std::vector<std::string>(absl::StrSplit(text, part)).size() - 1;
}

Rewritten Take(const std::string& rewrite, const std::string& hlo) {
  static const Problem problem = CpuProblem();
  std::vector<std::string> steps;
  for (int site = 0; site < kMostSites; ++site)
    steps.push_back(absl::StrCat(rewrite, "@", site));
  if (absl::StrContains(rewrite, '@')) steps = {rewrite};
  EpisodeOptions options;
  options.pinned = ParseSteps(problem.actions, steps).value();
  options.lowers = true;

  Input input({"test", kHeader + hlo}, /*threads=*/1, /*arguments=*/"");
  ModulePtr module = input.Load().value();
  const Episode episode =
      RunEpisode(problem, nullptr, *module, options).value();
  Rewritten result{
      static_cast<int>(episode.steps.size()),
      episode.lowered ? episode.lowered->ToString() : module->ToString()};
  if (result.sites == 0) return result;

  Program program = LowerAfter(problem, episode, std::move(module)).value();
  const Measurement measured =
      input.GetBench().value()->Measure(std::move(program), {}).value();
  EXPECT_EQ(measured.agreement.mismatch, "") << result.text;
  result.memory = std::exp(-measured.Reward(Objective::kMemory));
  return result;
}

}  // namespace xla_ml
