#include "xla_ml_pass/actions/pass_registry.h"

#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "xla/hlo/pass/hlo_pass_pipeline.h"
#include "xla/hlo/transforms/expanders/dot_decomposer.h"
#include "xla/hlo/transforms/expanders/dynamic_index_splitter.h"
#include "xla/hlo/transforms/expanders/logistic_expander.h"
#include "xla/hlo/transforms/expanders/reduce_decomposer.h"
#include "xla/hlo/transforms/expanders/reshape_decomposer.h"
#include "xla/hlo/transforms/memory_space_propagation.h"
#include "xla/hlo/transforms/simplifiers/algebraic_simplifier.h"
#include "xla/hlo/transforms/simplifiers/batch_dot_simplification.h"
#include "xla/hlo/transforms/simplifiers/broadcast_canonicalizer.h"
#include "xla/hlo/transforms/simplifiers/conditional_canonicalizer.h"
#include "xla/hlo/transforms/simplifiers/conv_operand_swapper.h"
#include "xla/hlo/transforms/simplifiers/convert_mover.h"
#include "xla/hlo/transforms/simplifiers/convolution_group_converter.h"
#include "xla/hlo/transforms/simplifiers/dot_dimension_merger.h"
#include "xla/hlo/transforms/simplifiers/dot_merger.h"
#include "xla/hlo/transforms/simplifiers/flatten_call_graph.h"
#include "xla/hlo/transforms/simplifiers/gather_simplifier.h"
#include "xla/hlo/transforms/simplifiers/hlo_computation_deduplicator.h"
#include "xla/hlo/transforms/simplifiers/hlo_constant_folding.h"
#include "xla/hlo/transforms/simplifiers/hlo_constant_splitter.h"
#include "xla/hlo/transforms/simplifiers/hlo_dce.h"
#include "xla/hlo/transforms/simplifiers/reduce_window_rewriter.h"
#include "xla/hlo/transforms/simplifiers/reshape_mover.h"
#include "xla/hlo/transforms/simplifiers/slice_sinker.h"
#include "xla/hlo/transforms/simplifiers/sort_simplifier.h"
#include "xla/hlo/transforms/simplifiers/tree_reduction_rewriter.h"
#include "xla/hlo/transforms/simplifiers/tuple_simplifier.h"
#include "xla/hlo/transforms/simplifiers/zero_sized_hlo_elimination.h"
#include "xla/hlo/transforms/while_loop_trip_count_annotator.h"
#include "xla/service/batchnorm_expander.h"
#include "xla/service/call_inliner.h"
#include "xla/service/conditional_simplifier.h"
#include "xla/service/conditional_to_select.h"
#include "xla/service/gather_expander.h"
#include "xla/service/hlo_cse.h"
#include "xla/service/hlo_verifier.h"
#include "xla/service/map_inliner.h"
#include "xla/service/scatter_expander.h"
#include "xla/service/scatter_simplifier.h"
#include "xla/service/select_and_scatter_expander.h"
#include "xla/service/transpose_folding.h"
#include "xla/service/while_loop_constant_sinking.h"
#include "xla/service/while_loop_invariant_code_motion.h"
#include "xla/service/while_loop_simplifier.h"
#include "xla/service/while_loop_unroller.h"
#include "xla_ml_pass/analysis/exact_simplifier.h"

namespace xla_ml {
namespace {

using xla::AlgebraicSimplifierOptions;

template <typename P, typename... Args>
PassFactory Pass(Args... args) {
  return [=](xla::HloPassPipeline& pipeline) { pipeline.AddPass<P>(args...); };
}

// The simplifier's variants, each with one option turned on.
const std::map<std::string, AlgebraicSimplifierOptions>& Simplifiers() {
  using Options = AlgebraicSimplifierOptions;
  const auto with = [](void (Options::*enable)(bool)) {
    Options options;
    (options.*enable)(true);
    return options;
  };
  static const auto* const simplifiers = new std::map<std::string, Options>{
      {"algsimp", Options()},
      {"algsimp=reassociate-dots",
       with(&Options::set_use_associative_reordering)},
      {"algsimp=reduce-through-dots",
       with(&Options::set_raise_slice_and_reduce_through_dot)},
      {"algsimp=reduce-through-reshapes",
       with(&Options::
                set_unconditionally_simplify_reduce_of_transpose_or_reshape)}};
  return *simplifiers;
}

// The limits keep code generation quick.
PassFactory Unroller(int64_t most_trips) {
  return Pass<xla::WhileLoopUnroller>(
      /*unroll_factor=*/-1, /*wrap_in_trivial_loop=*/false,
      xla::UnrollConfig{most_trips, /*instruction_count_threshold=*/200,
                        /*expand_factor_threshold=*/1000});
}

// Stands in for xla::Defuser, which the wheel does not export.
class Defuser : public xla::HloModulePass {
 public:
  absl::string_view name() const override { return "defuser"; }

 protected:
  absl::StatusOr<bool> RunImpl(
      xla::HloModule* module,
      const absl::flat_hash_set<absl::string_view>& threads) override {
    std::vector<xla::HloInstruction*> fusions;
    for (auto* computation : module->MakeComputationPostOrder(threads)) {
      if (computation->IsFusionComputation()) {
        fusions.push_back(computation->FusionInstruction());
      }
    }
    for (xla::HloInstruction* fusion : fusions) {
      ABSL_RETURN_IF_ERROR(fusion->Defuse());
    }
    return !fusions.empty();
  }
};

const std::map<std::string, PassFactory>& Registry() {
  constexpr int64_t kLargestMergedDotBytes = int64_t{32} << 20;
  constexpr auto kAlways = [](xla::HloInstruction*) { return true; };
  static const auto* const registry = new std::map<std::string, PassFactory>{
      {"batch-dot-simplification", Pass<xla::BatchDotSimplification>()},
      {"batchnorm_expander", Pass<xla::BatchNormExpander>(true, true, true)},
      {"broadcast_canonicalizer", Pass<xla::BroadcastCanonicalizer>()},
      {"call-inliner", Pass<xla::CallInliner>()},
      {"computation-deduplicator", Pass<xla::HloComputationDeduplicator>()},
      {"conditional-canonicalizer", Pass<xla::ConditionalCanonicalizer>()},
      {"conditional-to-select", Pass<xla::ConditionalToSelect>()},
      {"constant_folding", Pass<xla::HloConstantFolding>()},
      {"conv-operand-swapper", Pass<xla::ConvOperandSwapper>()},
      {"convert-mover", Pass<xla::ConvertMover>()},
      {"convolution-group-converter",
       Pass<xla::ConvolutionGroupConverter>(
           kAlways, kAlways, /*convert_batch_groups_only=*/false)},
      {"cse", Pass<xla::HloCSE>(/*is_layout_sensitive=*/false)},
      {"dce", Pass<xla::HloDCE>()},
      {"defuser", Pass<Defuser>()},
      {"dot-merger", Pass<xla::DotMerger>(kLargestMergedDotBytes)},
      {"dot_decomposer", Pass<xla::DotDecomposer>()},
      {"dot_dimension_merger", Pass<xla::DotDimensionMerger>()},
      {"dynamic-index-splitter", Pass<xla::DynamicIndexSplitter>()},
      {"flatten-call-graph", Pass<xla::FlattenCallGraph>()},
      {"gather_expander",
       Pass<xla::GatherExpander>(xla::GatherExpander::kEliminateAllGathers)},
      {"gather_simplifier", Pass<xla::GatherSimplifier>()},
      {"hlo-constant-splitter", Pass<xla::HloConstantSplitter>()},
      {"logistic-expander", Pass<xla::LogisticExpander>()},
      {"map-inline", Pass<xla::MapInliner>()},
      {"memory-space-propagation", Pass<xla::MemorySpacePropagation>()},
      {"reduce-decomposer", Pass<xla::ReduceDecomposer>()},
      {"reduce-window-rewriter", Pass<xla::ReduceWindowRewriter>(16)},
      {"reshape-decomposer", Pass<xla::ReshapeDecomposer>()},
      {"reshape-mover", Pass<xla::ReshapeMover>()},
      {"reshape-mover=broadcasts",
       Pass<xla::ReshapeMover>(xla::ReshapeMoverOptions{
           /*reshape_of_1d_broadcast_is_cheap=*/true})},
      {"scatter_expander",
       Pass<xla::ScatterExpander>(xla::ScatterExpander::kEliminateAllScatters)},
      {"scatter_simplifier", Pass<xla::ScatterSimplifier>()},
      {"select_and_scatter_expander", Pass<xla::SelectAndScatterExpander>()},
      {"simplify-conditional", Pass<xla::ConditionalSimplifier>()},
      {"simplify-sorts", Pass<xla::SortSimplifier>()},
      {"simplify-while-loops", Pass<xla::WhileLoopSimplifier>()},
      {"slice-sinker", Pass<xla::SliceSinker>()},
      {"transpose-folding", Pass<xla::TransposeFolding>()},
      {"tree_reduction_rewriter", Pass<xla::TreeReductionRewriter>(32)},
      {"tree_reduction_rewriter=8", Pass<xla::TreeReductionRewriter>(8)},
      {"tuple-simplifier", Pass<xla::TupleSimplifier>()},
      {"while-loop-constant-sinking", Pass<xla::WhileLoopConstantSinking>()},
      {"while-loop-constant-sinking=broadcasts",
       Pass<xla::WhileLoopConstantSinking>(
           /*sink_broadcast_of_constants=*/true)},
      {"while-loop-invariant-code-motion",
       Pass<xla::WhileLoopInvariantCodeMotion>()},
      {"while-loop-invariant-code-motion=reshapes",
       Pass<xla::WhileLoopInvariantCodeMotion>(/*hoist_constants=*/false,
                                               /*hoist_reshapes=*/true)},
      {"while-loop-trip-count-annotator",
       Pass<xla::WhileLoopTripCountAnnotator>()},
      {"while_loop_unroller", Unroller(32)},
      {"while_loop_unroller=8", Unroller(8)},
      {"zero_sized_hlo_elimination", Pass<xla::ZeroSizedHloElimination>()},
  };
  return *registry;
}

}  // namespace

std::vector<std::string> PassNames() {
  std::vector<std::string> names;
  for (const auto& [name, factory] : Registry()) names.push_back(name);
  for (const auto& [name, options] : Simplifiers()) names.push_back(name);
  absl::c_sort(names);
  return names;
}

absl::string_view CanonicalPassName(absl::string_view name) {
  static constexpr std::pair<absl::string_view, absl::string_view> kAliases[] =
      {{"algebraic_simplifier", "algsimp"},
       {"flatten_call_graph", "flatten-call-graph"},
       {"hlo_dce", "dce"},
       {"memory_space_propagation", "memory-space-propagation"},
       {"reshape_mover", "reshape-mover"},
       {"tuple_simplifier", "tuple-simplifier"}};
  for (const auto& [alias, canonical] : kAliases) {
    if (name == alias) return canonical;
  }
  return name;
}

absl::StatusOr<std::vector<PassFactory>> FindPasses(
    const std::vector<std::string>& names, bool keeps_values) {
  std::vector<PassFactory> passes;
  for (const std::string& name : names) {
    if (name == "bfloat16_propagation" || name == "bfloat16-propagation") {
      return absl::InvalidArgumentError(absl::StrCat(
          "pass '", name,
          "' is not available: the TensorFlow wheel's XLA is built without "
          "it, and it would lower precision"));
    }
    const std::string canonical(CanonicalPassName(name));
    if (Simplifiers().count(canonical)) {
      const AlgebraicSimplifierOptions& options = Simplifiers().at(canonical);
      passes.push_back(
          keeps_values ? Pass<ExactSimplifier>(options, /*drops_zeros=*/false)
                       : Pass<xla::AlgebraicSimplifier>(options));
      continue;
    }
    const auto found = Registry().find(canonical);
    if (found == Registry().end()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "unknown pass '", name, "'; --list-passes shows them all"));
    }
    passes.push_back(found->second);
  }
  return passes;
}

absl::StatusOr<bool> RunPasses(absl::string_view name,
                               absl::Span<const PassFactory> passes,
                               xla::HloModule& module) {
  xla::HloPassPipeline pipeline{std::string(name)};
  for (const PassFactory& add_pass : passes) add_pass(pipeline);
  ABSL_ASSIGN_OR_RETURN(const bool changed, pipeline.Run(&module));
  // The pipeline would verify its input too, which costs more than most passes.
  if (!changed) return false;
  ABSL_RETURN_IF_ERROR(xla::HloVerifier(/*layout_sensitive=*/false,
                                        /*allow_mixed_precision=*/true)
                           .Run(&module)
                           .status());
  return true;
}

}  // namespace xla_ml
