// The driver as one pass in somebody else's pipeline.

#include "xla_ml_pass/driver/policy_pass.h"

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "xla/debug_options_flags.h"
#include "xla/hlo/pass/hlo_pass_pipeline.h"
#include "xla/service/compiler.h"
#include "xla/stream_executor/host/host_platform_id.h"
#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/module/module_io.h"

namespace xla_ml {
namespace {

constexpr char kHlo[] = R"(
HloModule m
ENTRY main {
  x = f32[64] parameter(0)
  a = f32[64] multiply(x, x)
  b = f32[64] multiply(x, x)
  ROOT sum = f32[64] add(a, b)
})";

ModulePtr Parse() {
  return LoadModule({"test", kHlo}, xla::GetDebugOptionsFromFlags(), 1).value();
}

// Runs the pass, then XLA's own compiler with nothing of ours in between.
std::string Compile(const std::vector<std::string>& plan, bool expect_change) {
  const Problem problem = CpuProblem();
  EpisodeOptions options;
  options.pinned = ParseSteps(problem.actions, plan).value();
  xla::HloPassPipeline pipeline("theirs");
  const PolicyPass& pass =
      pipeline.AddPass<PolicyPass>(&problem, nullptr, options);
  ModulePtr module = Parse();
  EXPECT_EQ(pipeline.Run(module.get()).value(), expect_change);
  EXPECT_EQ(pass.episode().actions, plan);
  return xla::Compiler::GetForPlatform(stream_executor::host::kHostPlatformId)
      .value()
      ->RunHloPasses(std::move(module), nullptr,
                     xla::Compiler::CompileOptions())
      .value()
      ->ToString();
}

TEST(PolicyPass, TheEmptyPlanIsStockXla) {
  const auto compiler =
      xla::Compiler::GetForPlatform(stream_executor::host::kHostPlatformId);
  const auto stock = compiler.value()->RunHloPasses(
      Parse(), nullptr, xla::Compiler::CompileOptions());
  EXPECT_EQ(Compile({}, /*expect_change=*/false), stock.value()->ToString());
}

TEST(PolicyPass, SettingsReachTheBackEnd) {
  EXPECT_TRUE(absl::StrContains(Compile({"cse"}, true), "add_fusion"));
  EXPECT_TRUE(
      !absl::StrContains(Compile({"cse", "skip=fusion"}, true), "add_fusion"));
}

}  // namespace
}  // namespace xla_ml
