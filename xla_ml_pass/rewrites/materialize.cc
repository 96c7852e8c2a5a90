#include "xla_ml_pass/rewrites/materialize.h"

#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/rewrites/read_before_update.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

bool Moves(const Instruction* x) {
  return xla::HloPredicateIsOp<Op::kConcatenate, Op::kGather, Op::kPad,
                               Op::kReverse, Op::kTranspose>(x);
}

bool IsSpread(const Instruction* x) {
  return absl::c_any_of(x->users(), [&](const Instruction* user) {
    return (user->opcode() == Op::kBroadcast && Size(user) >= 2 * Size(x)) ||
           (user->opcode() == Op::kGather && user->operand(0) == x) ||
           (user->opcode() == Op::kReshape && IsSpread(user));
  });
}

bool IsShared(const Instruction* x) {
  const auto reindexes = [](const Instruction* user) {
    return !IsElementwise(user) && user->opcode() != Op::kTuple;
  };
  return x->user_count() > 2 ||
         (x->user_count() == 2 && absl::c_any_of(x->users(), reindexes));
}

bool FusesOperands(const Instruction* user) {
  return IsFusible(user) ||
         xla::HloPredicateIsOp<Op::kDot, Op::kDynamicUpdateSlice>(user);
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, IsFusible)) {
    if (xla::HloPredicateIsOp<Op::kBroadcast, Op::kReshape, Op::kIota>(x) ||
        Size(x) == 0 || ReadsUpdatedArray(x) ||
        absl::c_none_of(x->users(), FusesOperands) ||
        !(Moves(x) || IsSpread(x) || IsShared(x))) {
      continue;
    }
    sites.push_back({.anchor = x,
                     .region = Cone(x),
                     .length = 1.0 * x->operand_count(),
                     .slows_users = Moves(x)});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  return site.anchor->ReplaceAllUsesWith(Barrier(site.anchor));
}

}  // namespace

const Rewrite kMaterialize = {
    .name = "materialize",
    .where = "a value that is shared, broadcast or moved",
    .help = "keep a value in a buffer, instead of fusing it into its users",
    .may_change = Numerics::kFusedMultiplyAdd,
    .kind = SiteKind::kValues,
    .find = Find,
    .build = Build,
};

}  // namespace xla_ml
