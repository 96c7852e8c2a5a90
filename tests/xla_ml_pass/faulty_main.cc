// hlo-opt-ml with more actions, each of which goes wrong in its own way.
// Under the name hlo-ml-worker, it is that program instead.

#include <unistd.h>

#include "absl/strings/match.h"
#include "xla/hlo/pass/hlo_pass_pipeline.h"
#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/embedded/embedded_runner.h"
#include "xla_ml_pass/frontends/cli/command.h"
#include "xla_ml_pass/frontends/worker/serve.h"

namespace {

using xla::HloInstruction;
using Fault = void (*)(xla::HloComputation& entry);

class FaultyPass : public xla::HloModulePass {
 public:
  explicit FaultyPass(Fault fault) : fault_(fault) {}
  absl::string_view name() const override { return "faulty"; }

 protected:
  absl::StatusOr<bool> RunImpl(
      xla::HloModule* module,
      const absl::flat_hash_set<absl::string_view>&) override {
    fault_(*module->entry_computation());
    return true;
  }

 private:
  Fault fault_;
};

void NegateRoot(xla::HloComputation& entry) {
  HloInstruction* root = entry.root_instruction();
  entry.set_root_instruction(entry.AddInstruction(HloInstruction::CreateUnary(
      root->shape(), xla::HloOpcode::kNegate, root)));
}

}  // namespace

int main(int argc, char** argv) {
  xla_ml::ActionTable actions = xla_ml::CpuActions();
  const auto add = [&](const char* name, Fault fault) {
    const xla_ml::PassFactory pass = [fault](xla::HloPassPipeline& pipeline) {
      pipeline.AddPass<FaultyPass>(fault);
    };
    actions.push_back({name, "", xla_ml::Always, {pass}});
  };
  add("abort", [](xla::HloComputation&) { LOG(FATAL) << "on purpose"; });
  add("hang", [](xla::HloComputation&) { pause(); });
  add("blow-up", [](xla::HloComputation& entry) {
    for (int i = 0; i < 30'000; ++i) NegateRoot(entry);
  });
  add("eat-memory", [](xla::HloComputation&) {
    for (std::vector<std::string> eaten;; usleep(1000))
      eaten.emplace_back(1 << 20, 'x');
  });
  add("ill-type", [](xla::HloComputation& entry) {
    entry.root_instruction()->mutable_shape()->set_element_type(xla::PRED);
  });
  add("miscompile", NegateRoot);
  // Wrong on few programs, and only once their calls are inlined.
  add("swap-subtractions", [](xla::HloComputation& entry) {
    for (HloInstruction* x : entry.instructions()) {
      if (x->opcode() != xla::HloOpcode::kSubtract) continue;
      HloInstruction* first = x->mutable_operand(0);
      CHECK_OK(x->ReplaceOperandWith(0, x->mutable_operand(1)));
      CHECK_OK(x->ReplaceOperandWith(1, first));
    }
  });
  actions.push_back(
      {.name = "break-lowering",
       .description = "",
       .setting = {"xla_backend_extra_options",
                   "xla_cpu_small_while_loop_byte_threshold=many", true}});
  const xla_ml::Problem problem(actions, {256, 0, 0}, xla_ml::Lower);
  if (absl::EndsWith(argv[0], "hlo-ml-worker")) xla_ml::Serve(problem);
  if (xla_ml::AsksToServe(argc, argv)) {
    xla_ml::Serve(problem, xla_ml::MakeEmbeddedRunner);
  }
  return xla_ml::RunCommand(argc, argv, problem, xla_ml::MakeEmbeddedRunner);
}
