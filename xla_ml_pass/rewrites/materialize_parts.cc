#include "xla_ml_pass/rewrites/materialize_parts.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x :
       Matching(scene.module, xla::HloPredicateIsOp<Op::kConcatenate>)) {
    if (Size(x) == 0) continue;
    sites.push_back(
        {.anchor = x, .region = Cone(x), .length = 1.0 * x->operand_count()});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* x = site.anchor;
  for (int64_t i = 0; i < x->operand_count(); ++i) {
    if (!IsFusible(x->operand(i))) continue;
    ABSL_RETURN_IF_ERROR(
        x->ReplaceOperandWith(i, Barrier(x->mutable_operand(i))));
  }
  return x->ReplaceAllUsesWith(Barrier(x));
}

}  // namespace

const Rewrite kMaterializeParts = {
    .name = "materialize-parts",
    .where = "a concatenation",
    .help = "keep a concatenation and each of its parts in buffers",
    .may_change = Numerics::kFusedMultiplyAdd,
    .kind = SiteKind::kValues,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kConcatenate>,
    .often_gains = true,
};

}  // namespace xla_ml
