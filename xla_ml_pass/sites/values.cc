// Whether a value is kept in a buffer, or computed again by each of its users.

#include "absl/status/status_macros.h"
#include "xla_ml_pass/actions/shields.h"
#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/sites/builders.h"
#include "xla_ml_pass/sites/matches.h"
#include "xla_ml_pass/sites/simplify.h"
#include "xla_ml_pass/sites/site.h"

namespace xla_ml {
namespace {

constexpr int64_t kLeastDuplicatedElements = 4096;
constexpr size_t kMostDuplicatedInstructions = 40;
constexpr int64_t kMostDuplicates = 6;

bool IsView(const Instruction* x) {
  return xla::HloPredicateIsOp<Op::kBroadcast, Op::kReshape, Op::kIota>(x);
}

absl::Status Materialize(Instruction* x) {
  return x->ReplaceAllUsesWith(Barrier(x));
}

// Fused, a concatenation chooses among its parts for each element, and that
// keeps their work from being vectorised.
absl::Status MaterializeParts(Instruction* x) {
  for (int64_t i = 0; i < x->operand_count(); ++i) {
    if (!IsFusible(x->operand(i))) continue;
    ABSL_RETURN_IF_ERROR(
        x->ReplaceOperandWith(i, Barrier(x->mutable_operand(i))));
  }
  return Materialize(x);
}

// Fused into the update or into a later kernel, the read needs the old array,
// which XLA then copies whole on every trip.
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

bool IsSpread(const Instruction* x) {
  return absl::c_any_of(x->users(), [&](const Instruction* user) {
    return (user->opcode() == Op::kBroadcast && Size(user) >= 2 * Size(x)) ||
           (user->opcode() == Op::kGather && user->operand(0) == x) ||
           (user->opcode() == Op::kReshape && IsSpread(user));
  });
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

absl::Status Duplicate(Instruction* x, const Instructions& cone) {
  const Instructions users = x->users();
  for (size_t copy = 1; copy < users.size(); ++copy) {
    absl::flat_hash_map<Instruction*, Instruction*> done;
    ABSL_RETURN_IF_ERROR(
        x->ReplaceUseWith(users[copy], Recompute(x, cone, copy, done)));
  }
  return absl::OkStatus();
}

// XLA duplicates cheap operations by itself, and keeps the others.
bool CanDuplicate(const Instruction* x, const Instructions& cone) {
  if (Size(x) < kLeastDuplicatedElements || x->user_count() < 2 ||
      x->user_count() > kMostDuplicates || x->IsRoot() ||
      cone.size() > kMostDuplicatedInstructions ||
      !xla::HloPredicateIsOp<Op::kDivide, Op::kErf, Op::kExp, Op::kLog,
                             Op::kLog1p, Op::kLogistic, Op::kPower, Op::kReduce,
                             Op::kRsqrt, Op::kSqrt, Op::kTanh>(x)) {
    return false;
  }
  // It saves nothing if it keeps another large temporary alive.
  return absl::c_all_of(cone, [&](const Instruction* part) {
    return absl::c_all_of(part->operands(), [&](const Instruction* operand) {
      return absl::c_linear_search(cone, operand) ||
             4 * Size(operand) <= Size(x) ||
             xla::HloPredicateIsOp<Op::kParameter, Op::kGetTupleElement>(
                 operand);
    });
  });
}

}  // namespace

absl::Status SealBarriers(xla::HloModule& module) {
  constexpr auto kIsBarrier = xla::HloPredicateIsOp<Op::kAddDependency>;
  for (Instruction* barrier : Matching(module, kIsBarrier)) {
    Instruction* x = barrier->mutable_operand(0);
    const bool is_ours = barrier->operand(1)->opcode() == Op::kAfterAll &&
                         barrier->operand(1)->operand_count() == 0;
    if (!is_ours || !x->shape().IsArray() || kIsBarrier(x) || x->IsConstant())
      continue;
    // It has a buffer anyway. A stack of barriers is there to keep copies
    // apart.
    if (!IsFusible(x) && absl::c_none_of(barrier->users(), kIsBarrier)) {
      ABSL_RETURN_IF_ERROR(barrier->ReplaceAllUsesWith(x));
      continue;
    }
    ABSL_RETURN_IF_ERROR(barrier->ReplaceOperandWith(0, Opaque(x)));
  }
  return Tidy(module);
}

std::vector<Site> FindValues(xla::HloModule& module) {
  absl::flat_hash_set<const Instruction*> matched;
  for (const Match& match : FindMatches(module)) matched.insert(match.term);
  const auto is_matched = [&](const Instruction* x) {
    return matched.contains(x);
  };
  std::vector<Site> sites;
  for (Instruction* x : Matching(module, IsFusible)) {
    if (IsView(x) || Size(x) == 0) continue;
    const auto materialize = [x] { return Materialize(x); };
    if (ReadsUpdatedArray(x)) {
      sites.push_back({x,
                       {x, x->mutable_operand(0)},
                       {{"read-before-update", materialize}},
                       static_cast<double>(Size(x->operand(0)))});
      continue;
    }
    const bool moves =
        xla::HloPredicateIsOp<Op::kConcatenate, Op::kGather, Op::kPad,
                              Op::kReverse, Op::kTranspose>(x);
    const int64_t reindexers =
        absl::c_count_if(x->users(), [](const Instruction* user) {
          return !IsElementwise(user) && user->opcode() != Op::kTuple;
        });
    const bool is_shared = x->user_count() > 1;
    if (!moves && !is_shared && !IsSpread(x)) continue;
    Site site{x, Cone(x), {}, static_cast<double>(x->operand_count())};
    if (absl::c_any_of(
            x->users(),
            [](const Instruction* user) {
              return IsFusible(user) ||
                     xla::HloPredicateIsOp<Op::kDot, Op::kDynamicUpdateSlice>(
                         user);
            }) &&
        (moves || IsSpread(x) || reindexers > 0 || x->user_count() > 2)) {
      site.choices.push_back({"materialize", materialize});
    }
    if (x->opcode() == Op::kConcatenate) {
      site.choices.push_back(
          {"materialize-parts", [x] { return MaterializeParts(x); }});
    }
    if (CanDuplicate(x, site.region) &&
        absl::c_none_of(site.region, is_matched)) {
      site.choices.push_back({"duplicate", [x, cone = site.region] {
                                return Duplicate(x, cone);
                              }});
    }
    if (!site.choices.empty()) sites.push_back(std::move(site));
  }
  return sites;
}

}  // namespace xla_ml
