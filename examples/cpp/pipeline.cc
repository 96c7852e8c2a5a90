// Puts the learned policy into a pipeline of one's own, then compiles the
// module with stock XLA and runs it. It exits with 1 on a wrong result.

#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "xla/backends/cpu/nanort/nanort_executable.h"
#include "xla/debug_options_flags.h"
#include "xla/hlo/parser/hlo_parser.h"
#include "xla/hlo/pass/hlo_pass_pipeline.h"
#include "xla/hlo/transforms/simplifiers/hlo_dce.h"
#include "xla/service/compiler.h"
#include "xla/stream_executor/host/host_platform_id.h"
#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/driver/policy_pass.h"
#include "xla_ml_pass/embedded/embedded_runner.h"

namespace {

using xla::cpu::NanoRtExecutable;

constexpr int kPoints = 512;

// For each point in space, the sum of its squared distances to all the others.
constexpr char kHlo[] = R"(
HloModule spread
add {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT sum = f32[] add(a, b)
}
ENTRY main {
  x = f32[512,3] parameter(0)
  rows = f32[512,512,3] broadcast(x), dimensions={0,2}
  columns = f32[512,512,3] broadcast(x), dimensions={1,2}
  d = f32[512,512,3] subtract(rows, columns)
  squares = f32[512,512,3] multiply(d, d)
  zero = f32[] constant(0)
  pairs = f32[512,512] reduce(squares, zero), dimensions={2}, to_apply=add
  ROOT spread = f32[512] reduce(pairs, zero), dimensions={1}, to_apply=add
})";

absl::StatusOr<std::unique_ptr<NanoRtExecutable>> Compile() {
  xla::HloModuleConfig config;
  config.set_debug_options(xla::GetDebugOptionsFromFlags());
  ABSL_ASSIGN_OR_RETURN(auto module,
                        xla::ParseAndReturnUnverifiedModule(kHlo, config));

  const xla_ml::Problem problem = xla_ml::CpuProblem();
  ABSL_ASSIGN_OR_RETURN(auto runner,
                        xla_ml::MakeEmbeddedRunner(problem.schema));
  xla::HloPassPipeline pipeline("mine");
  pipeline.AddPass<xla::HloDCE>();
  const auto& policy =
      pipeline.AddPass<xla_ml::PolicyPass>(&problem, runner.get());
  ABSL_RETURN_IF_ERROR(pipeline.Run(module.get()).status());
  std::cout << "plan: " << absl::StrJoin(policy.episode().actions, ",") << "\n";

  // From here on it is all XLA, which finds the settings in the module.
  ABSL_ASSIGN_OR_RETURN(
      auto compiler,
      xla::Compiler::GetForPlatform(stream_executor::host::kHostPlatformId));
  const xla::Compiler::CompileOptions options;
  ABSL_ASSIGN_OR_RETURN(
      module, compiler->RunHloPasses(std::move(module), nullptr, options));
  ABSL_ASSIGN_OR_RETURN(
      auto code, compiler->RunBackend(std::move(module), nullptr, options));
  return NanoRtExecutable::Create(std::move(code));
}

absl::Status CompileAndRun() {
  ABSL_ASSIGN_OR_RETURN(const auto executable, Compile());
  // One point at (1, 2, 2), and all the others at the origin.
  alignas(64) float points[kPoints * 3] = {1, 2, 2};
  alignas(64) float spread[kPoints];
  NanoRtExecutable::ManagedTemp<64> temp(executable->temp_buffer_size());
  const auto done =
      executable->Execute({{points, kPoints * 3}}, {{spread, kPoints}}, temp);
  tsl::BlockUntilReady(done);
  if (done.IsError()) return done.GetError();
  std::cout << "spread: " << spread[0] << " " << spread[1] << " ...\n";
  if (spread[0] != 9 * (kPoints - 1) || spread[1] != 9) {
    return absl::InternalError("the result is wrong");
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = CompileAndRun();
  if (!status.ok()) std::cerr << status << "\n";
  return !status.ok();
}
