#include "xla_ml_pass/rewrites/duplicate.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/analysis/matches.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

constexpr int64_t kLeastDuplicatedElements = 4096;
constexpr size_t kMostDuplicatedInstructions = 40;
constexpr int64_t kMostDuplicates = 6;

// XLA duplicates cheap operations by itself, and keeps these.
bool IsKept(const Instruction* x) {
  return Size(x) >= kLeastDuplicatedElements && x->user_count() >= 2 &&
         x->user_count() <= kMostDuplicates && !x->IsRoot() &&
         xla::HloPredicateIsOp<Op::kDivide, Op::kErf, Op::kExp, Op::kLog,
                               Op::kLog1p, Op::kLogistic, Op::kPower,
                               Op::kReduce, Op::kRsqrt, Op::kSqrt, Op::kTanh>(
             x);
}

// It saves nothing if it keeps another large temporary alive.
bool ComesFromLittle(const Instruction* x, const Instructions& cone) {
  return absl::c_all_of(cone, [&](const Instruction* part) {
    return absl::c_all_of(part->operands(), [&](const Instruction* operand) {
      return absl::c_linear_search(cone, operand) ||
             4 * Size(operand) <= Size(x) ||
             xla::HloPredicateIsOp<Op::kParameter, Op::kGetTupleElement>(
                 operand);
    });
  });
}

std::vector<Site> Find(const Scene& scene) {
  absl::flat_hash_set<const Instruction*> matched;
  for (const Match& match : FindMatches(scene.module))
    matched.insert(match.term);
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, IsKept)) {
    const Instructions cone = Cone(x);
    if (cone.size() <= kMostDuplicatedInstructions &&
        ComesFromLittle(x, cone) && absl::c_none_of(cone, [&](auto* part) {
          return matched.contains(part);
        })) {
      sites.push_back(
          {.anchor = x, .region = cone, .length = 1.0 * x->operand_count()});
    }
  }
  return sites;
}

// A copy of what computes `x` from smaller arrays. Those pass through `copy`
// barriers, so that XLA does not merge the copies again.
Instruction* Recompute(Instruction* x, const Instructions& cone, int copy,
                       absl::flat_hash_map<Instruction*, Instruction*>& done) {
  if (done.contains(x)) return done[x];
  Instruction* result = x;
  if (absl::c_linear_search(cone, x)) {
    Instructions operands;
    for (Instruction* operand : x->operands()) {
      operands.push_back(Recompute(operand, cone, copy, done));
    }
    result = Add(x, x->CloneWithNewOperands(x->shape(), operands));
  } else if (!x->IsConstant()) {
    for (int i = 0; i <= copy; ++i) result = Barrier(result);
  }
  return done[x] = result;
}

absl::Status Build(const Site& site) {
  Instruction* x = site.anchor;
  const Instructions users = x->users();
  for (size_t copy = 1; copy < users.size(); ++copy) {
    absl::flat_hash_map<Instruction*, Instruction*> done;
    ABSL_RETURN_IF_ERROR(
        x->ReplaceUseWith(users[copy], Recompute(x, site.region, copy, done)));
  }
  return absl::OkStatus();
}

}  // namespace

const Rewrite kDuplicate = {
    .name = "duplicate",
    .where = "a large, costly value with several users",
    .help = "compute a large value again for each user, to save its buffer",
    .may_change = Numerics::kFusedMultiplyAdd,
    .kind = SiteKind::kValues,
    .find = Find,
    .build = Build,
};

}  // namespace xla_ml
