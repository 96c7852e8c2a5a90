#include "xla_ml_pass/rewrites/read_before_update.h"

#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, ReadsUpdatedArray)) {
    if (Size(x) == 0) continue;
    Instruction* array = x->mutable_operand(0);
    sites.push_back({.anchor = x,
                     .region = {x, array},
                     .length = 1.0 * Size(array),
                     .copied_bytes = Bytes(array->shape())});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  return site.anchor->ReplaceAllUsesWith(Barrier(site.anchor));
}

}  // namespace

bool ReadsUpdatedArray(const Instruction* x) {
  return xla::HloPredicateIsOp<Op::kDynamicSlice, Op::kSlice, Op::kGather>(x) &&
         !x->parent()->IsEntryComputation() &&
         2 * Size(x) < Size(x->operand(0)) &&
         absl::c_any_of(
             x->operand(0)->users(),
             [&](const Instruction* user) {
               return xla::HloPredicateIsOp<Op::kDynamicUpdateSlice,
                                            Op::kScatter>(user) &&
                      user->operand(0) == x->operand(0);
             });
}

const Rewrite kReadBeforeUpdate = {
    .name = "read-before-update",
    .where = "a read of an array that a loop updates",
    .help = "finish reading an array before it is updated, to save a copy",
    .may_change = Numerics::kFusedMultiplyAdd,
    .kind = SiteKind::kValues,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kWhile>,
};

}  // namespace xla_ml
