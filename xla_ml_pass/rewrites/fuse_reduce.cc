#include "xla_ml_pass/rewrites/fuse_reduce.h"

#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/rewrites/shared/disguise.h"
#include "xla_ml_pass/rewrites/shared/trees.h"

namespace xla_ml {
namespace {

std::vector<Site> Find(const Scene& scene) {
  if (AnyInstruction(scene.module, NeedsXlasTrees) ||
      AnyInstruction(scene.module, IsTooLongWithoutTree))
    return {};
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
                     .settings = {kNoTrees}});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  KeepFromLibrary(site.anchor, kInOnePass);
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
