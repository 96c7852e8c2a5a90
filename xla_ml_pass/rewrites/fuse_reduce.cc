#include "xla_ml_pass/rewrites/fuse_reduce.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/transforms/simplifiers/tree_reduction_rewriter.h"
#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/rewrites/shared/disguise.h"

namespace xla_ml {
namespace {

// Another version of XLA may keep from its library a sum that ours gives to it,
// and with trees off that one would run in sequence.
constexpr int64_t kLongestSumBesideFused = 1 << 20;

bool GetsTree(const Instruction* reduce) {
  return absl::c_any_of(reduce->dimensions(), [&](int64_t axis) {
    return DimsOf(reduce->operand(0))[axis] > kTreeWidth;
  });
}

// XLA's trees come after it has widened narrow floats, so ours cannot stand in
// for them.
bool NeedsXlasTrees(const Instruction* x) {
  const bool sums = x->opcode() == Op::kReduce && x->shape().IsArray();
  return ((sums ? GetsTree(x) : x->opcode() == Op::kDot) &&
          IsNarrowFloat(x->operand(0))) ||
         (sums && ReducedTerms(x) > kLongestSumBesideFused &&
          !CanCombineInSequence(x, ReducedTerms(x)));
}

std::vector<Site> Find(const Scene& scene) {
  if (AnyInstruction(scene.module, NeedsXlasTrees)) return {};
  std::vector<Site> sites;
  for (Instruction* x :
       Matching(scene.module, xla::HloPredicateIsOp<Op::kReduce>)) {
    if (!Combiner(x) || !GetsTree(x) ||
        !CanCombineInSequence(x, ReducedTerms(x)))
      continue;
    sites.push_back({.anchor = x,
                     .region = Cone(x),
                     .length = 1.0 * ReducedTerms(x),
                     .serializes = Size(x->operand(0)) >= kParallelElements &&
                                   Size(x) < 256,
                     .settings = {"skip=tree_reduction_rewriter"}});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  KeepFromLibrary(site.anchor, kInOnePass);
  return absl::OkStatus();
}

absl::Status GrowOtherTrees(xla::HloModule& module) {
  const bool has_library = UsesLibraryForReductions(module);
  xla::TreeReductionRewriter pass(kTreeWidth, [&](const Instruction* x) {
    return !IsInOnePass(x) && !(has_library && GoesToLibrary(x));
  });
  for (bool changed = true; changed;) {
    ABSL_ASSIGN_OR_RETURN(changed, pass.Run(&module));
  }
  return absl::OkStatus();
}

}  // namespace

const Rewrite kFuseReduce = {
    .name = "fuse-reduce",
    .where = "a reduction over an axis longer than 32",
    .help = "reduce in one generated pass, fused with the input",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kReductions,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kReduce>,
    .serializes = HasNarrowReduction,
    .mend = GrowOtherTrees,
    .often_gains = true,
};

}  // namespace xla_ml
