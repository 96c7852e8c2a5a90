#include "absl/status/status_macros.h"
#include "xla/hlo/pass/hlo_pass_pipeline.h"
#include "xla/hlo/transforms/expanders/dot_decomposer.h"
#include "xla/hlo/transforms/simplifiers/algebraic_simplifier.h"
#include "xla/hlo/transforms/simplifiers/batch_dot_simplification.h"
#include "xla/hlo/transforms/simplifiers/flatten_call_graph.h"
#include "xla/hlo/transforms/simplifiers/hlo_constant_folding.h"
#include "xla/hlo/transforms/simplifiers/hlo_dce.h"
#include "xla/hlo/transforms/simplifiers/tuple_simplifier.h"
#include "xla/hlo/transforms/simplifiers/zero_sized_hlo_elimination.h"
#include "xla/service/call_inliner.h"
#include "xla/service/gather_expander.h"
#include "xla/service/hlo_cse.h"
#include "xla/service/scatter_expander.h"
#include "xla/service/sharding_remover.h"
#include "xla/service/while_loop_constant_sinking.h"
#include "xla/service/while_loop_invariant_code_motion.h"
#include "xla/service/while_loop_simplifier.h"
#include "xla_ml_pass/sites/builders.h"
#include "xla_ml_pass/sites/site.h"

namespace xla_ml {
namespace {

// Nearly every module has settled by then.
constexpr int kSimplifyRounds = 3;

xla::AlgebraicSimplifierOptions CpuOptions(const xla::HloModule& module) {
  xla::AlgebraicSimplifierOptions options;
  // XLA widens bf16 first. Before that, each product would be rounded to it.
  options.set_enable_dot_strength_reduction(
      !AnyInstruction(module, [](const Instruction* x) {
        return x->opcode() == Op::kDot && IsNarrowFloat(x->operand(0));
      }));
  options.set_minmax_propagate_nan(true);
  options.set_supports_non_canonical_dots(false);
  options.set_executing_on_cpu(true);
  return options;
}

}  // namespace

const std::vector<SiteKind>& SiteKinds() {
  static const auto* const kinds = new std::vector<SiteKind>{
      {FindConvolutions, true}, {FindDots, true},
      {FindScans, false},       {FindWindows, false},
      {FindOrderings, false},   {FindShortLoops, true},
      {FindShortRows, true},    {FindNarrowArrays, true},
      {FindBatches, false},     {FindExpansions, false},
      {FindReductions, false},  {FindValues, false, true},
      {FindLoops, false},       {FindSettings, false}};
  return *kinds;
}

absl::Status Inline(xla::HloModule& module) {
  ABSL_RETURN_IF_ERROR(xla::CallInliner().Run(&module).status());
  ABSL_RETURN_IF_ERROR(xla::FlattenCallGraph().Run(&module).status());
  return Tidy(module);
}

absl::Status Simplify(xla::HloModule& module) {
  ABSL_RETURN_IF_ERROR(Inline(module));
  xla::HloPassPipeline expanding("expand-for-sites");
  expanding.AddPass<xla::ShardingRemover>();
  expanding.AddPass<xla::ZeroSizedHloElimination>();
  expanding.AddPass<xla::BatchDotSimplification>();
  expanding.AddPass<xla::DotDecomposer>();
  expanding.AddPass<xla::ScatterExpander>(
      xla::ScatterExpander::kEliminateSimpleScatters);
  ABSL_RETURN_IF_ERROR(expanding.Run(&module).status());

  xla::HloPassPipeline round("simplify-for-sites");
  round.AddPass<xla::AlgebraicSimplifier>(CpuOptions(module));
  round.AddPass<xla::GatherExpander>(
      xla::GatherExpander::kEliminateSimpleGathers);
  round.AddPass<xla::TupleSimplifier>();
  round.AddPass<xla::HloDCE>();
  round.AddPass<xla::WhileLoopInvariantCodeMotion>();
  round.AddPass<xla::TupleSimplifier>();
  round.AddPass<xla::WhileLoopConstantSinking>();
  round.AddPass<xla::WhileLoopSimplifier>();
  round.AddPass<xla::HloConstantFolding>();
  round.AddPass<xla::HloCSE>(/*is_layout_sensitive=*/false);
  for (int i = 0; i < kSimplifyRounds; ++i) {
    ABSL_ASSIGN_OR_RETURN(const bool changed, round.Run(&module));
    if (!changed) break;
  }
  return Tidy(module);
}

absl::Status Tidy(xla::HloModule& module) {
  ABSL_RETURN_IF_ERROR(xla::TupleSimplifier().Run(&module).status());
  return xla::HloDCE().Run(&module).status();
}

std::vector<Site> FindSettings(xla::HloModule& module) {
  std::vector<Site> sites;
  const auto add = [&](absl::string_view setting, auto matters) {
    std::vector<Instruction*> region = Matching(module, matters);
    if (region.empty()) return;
    Instruction* largest = Largest(region);
    sites.push_back(
        {largest,
         std::move(region),
         {{setting, nullptr, {setting}, setting == "scheduler=memory"}}});
  };
  add("no-library-dot", [](const Instruction* x) {
    return x->opcode() == Op::kDot && x->shape().dimensions().size() > 1;
  });
  add("no-library-conv", xla::HloPredicateIsOp<Op::kConvolution>);
  add("scheduler=memory", [](const Instruction*) { return true; });
  return sites;
}

}  // namespace xla_ml
