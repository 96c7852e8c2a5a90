#include "xla_ml_pass/analysis/simplify.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/pass/hlo_pass_pipeline.h"
#include "xla/hlo/transforms/expanders/dot_decomposer.h"
#include "xla/hlo/transforms/simplifiers/batch_dot_simplification.h"
#include "xla/hlo/transforms/simplifiers/flatten_call_graph.h"
#include "xla/hlo/transforms/simplifiers/hlo_constant_folding.h"
#include "xla/hlo/transforms/simplifiers/hlo_dce.h"
#include "xla/hlo/transforms/simplifiers/reshape_mover.h"
#include "xla/hlo/transforms/simplifiers/tuple_simplifier.h"
#include "xla/hlo/transforms/simplifiers/zero_sized_hlo_elimination.h"
#include "xla/service/call_inliner.h"
#include "xla/service/conditional_simplifier.h"
#include "xla/service/gather_expander.h"
#include "xla/service/hlo_cse.h"
#include "xla/service/scatter_expander.h"
#include "xla/service/sharding_remover.h"
#include "xla/service/while_loop_constant_sinking.h"
#include "xla/service/while_loop_invariant_code_motion.h"
#include "xla/service/while_loop_simplifier.h"
#include "xla_ml_pass/analysis/exact_simplifier.h"
#include "xla_ml_pass/analysis/instructions.h"
#include "xla_ml_pass/analysis/loops.h"
#include "xla_ml_pass/module/xla_flags.h"

namespace xla_ml {
namespace {

// Nearly every module has settled by then.
constexpr int kSimplifyRounds = 3;
// As many as XLA runs.
constexpr int kForeseeRounds = 25;
// XLA's name for the same passes, which a user's flag can disable as a whole.
constexpr char kRound[] = "simplification";

void AddRound(xla::HloPassPipeline& round, bool drops_zeros) {
  xla::AlgebraicSimplifierOptions options;
  options.set_supports_non_canonical_dots(false);
  options.set_executing_on_cpu(true);
  round.AddPass<ExactSimplifier>(options, drops_zeros);
  round.AddPass<xla::GatherExpander>(
      xla::GatherExpander::kEliminateSimpleGathers);
  round.AddPass<xla::TupleSimplifier>();
  round.AddPass<xla::HloDCE>();
  round.AddPass<xla::WhileLoopInvariantCodeMotion>();
  round.AddPass<xla::TupleSimplifier>();
  round.AddPass<xla::WhileLoopConstantSinking>();
  round.AddPass<xla::WhileLoopSimplifier>();
  round.AddPass<xla::HloConstantFolding>();
}

// XLA expands a gather or a scatter of one slice into such a loop, and removes
// it only once the loops around it have settled.
bool HasLoopOfOneTrip(const xla::HloModule& module) {
  return AnyInstruction(module, [](const Instruction* x) {
    return x->opcode() == Op::kWhile && CountedTrips(*x) == 1;
  });
}

absl::Status RunRounds(xla::HloModule& module, xla::HloPassPipeline& round,
                       int most) {
  xla::HloPassPipeline expanding("expand-for-sites");
  expanding.AddPass<xla::ShardingRemover>();
  expanding.AddPass<xla::ZeroSizedHloElimination>();
  expanding.AddPass<xla::BatchDotSimplification>();
  expanding.AddPass<xla::DotDecomposer>();
  expanding.AddPass<xla::ScatterExpander>(
      xla::ScatterExpander::kEliminateSimpleScatters);
  ABSL_RETURN_IF_ERROR(expanding.Run(&module).status());
  for (int i = 0; i < most || (i < kForeseeRounds && HasLoopOfOneTrip(module));
       ++i) {
    ABSL_ASSIGN_OR_RETURN(const bool changed, round.Run(&module));
    if (!changed) break;
  }
  return Tidy(module);
}

}  // namespace

absl::Status Tidy(xla::HloModule& module) {
  ABSL_RETURN_IF_ERROR(xla::TupleSimplifier().Run(&module).status());
  return xla::HloDCE().Run(&module).status();
}

absl::Status Inline(xla::HloModule& module) {
  ABSL_RETURN_IF_ERROR(xla::CallInliner().Run(&module).status());
  ABSL_RETURN_IF_ERROR(xla::FlattenCallGraph().Run(&module).status());
  return Tidy(module);
}

absl::Status Simplify(xla::HloModule& module, bool drops_zeros) {
  ABSL_RETURN_IF_ERROR(Inline(module));
  xla::HloPassPipeline round(kRound);
  AddRound(round, drops_zeros);
  round.AddPass<xla::HloCSE>(/*is_layout_sensitive=*/false);
  return RunRounds(module, round, kSimplifyRounds);
}

absl::Status Foresee(xla::HloModule& module) {
  ABSL_RETURN_IF_ERROR(
      InlinesAfterFusion(module.config().debug_options())
          ? xla::CallInliner(/*single_call_site=*/true).Run(&module).status()
          : Inline(module));
  xla::HloPassPipeline round(kRound);
  AddRound(round, /*drops_zeros=*/false);
  round.AddPass<xla::ReshapeMover>();
  round.AddPass<xla::ConditionalSimplifier>();
  return RunRounds(module, round, kForeseeRounds);
}

}  // namespace xla_ml
