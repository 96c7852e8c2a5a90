#include "xla_ml_pass/guards/matched_terms.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/analysis/matches.h"
#include "xla_ml_pass/guards/value_guard.h"
#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

constexpr auto kIsSum = xla::HloPredicateIsOp<Op::kAdd, Op::kSubtract>;
// XLA turns some divisions and powers into products.
constexpr auto kIsProduct =
    xla::HloPredicateIsOp<Op::kMultiply, Op::kDivide, Op::kPower>;

// The arithmetic that XLA may repeat along with `term`. It repeats no
// reduction.
Instructions Repeatable(Instruction* term) {
  Instructions found = {term};
  absl::flat_hash_set<const Instruction*> seen;
  for (size_t i = 0; i < found.size(); ++i) {
    if (!IsFusible(found[i]) || found[i]->opcode() == Op::kReduce) continue;
    absl::c_copy_if(found[i]->operands(), std::back_inserter(found),
                    [&](const Instruction* x) {
                      return xla::ShapeUtil::ElementIsFloating(x->shape()) &&
                             seen.insert(x).second;
                    });
  }
  return found;
}

bool NeedsBuffer(const Match& match) {
  const auto& users = match.term->users();
  if (users.size() == 1 && users[0]->opcode() == Op::kAddDependency)
    return false;
  const Instructions work = Repeatable(match.term);
  if (absl::c_none_of(work, kIsSum) || absl::c_none_of(work, kIsProduct))
    return false;
  // As in x == max(x, 0), whose kernels are stock XLA's unless x is rewritten.
  return !absl::c_all_of(match.ways, IsElementwise) ||
         absl::c_any_of(work, [](const Instruction* x) {
           return (kIsSum(x) || kIsProduct(x)) && ValueGuard::IsNew(x);
         });
}

}  // namespace

absl::Status BufferMatchedTerms(xla::HloModule& module) {
  for (const Match& match : FindMatches(module)) {
    if (NeedsBuffer(match))
      ABSL_RETURN_IF_ERROR(match.term->ReplaceAllUsesWith(Barrier(match.term)));
  }
  return absl::OkStatus();
}

}  // namespace xla_ml
