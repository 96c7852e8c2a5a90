#include "xla_ml_pass/rules/combiner.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/analysis/kernel_loops.h"
#include "xla_ml_pass/analysis/simplify.h"
#include "xla_ml_pass/rules/operation.h"
#include "xla_ml_pass/rules/replacement.h"

namespace xla_ml {
namespace {

constexpr int kMostTurns = 3;
// Of one instruction in one turn. Rules from a user's file might go in circles.
constexpr int kMostSteps = 4;

class Matcher {
 public:
  using Take =
      absl::FunctionRef<void(int rule, const Match&, const Replacement&)>;

  Matcher(const RuleSet& rules, xla::HloModule& module)
      : rules_(rules), ranges_(module) {
    for (size_t i = 0; i < rules.size(); ++i)
      by_root_[rules[i].from.name].push_back(i);
  }

  ValueRanges& ranges() { return ranges_; }

  // Gives `take` the first rule that pays at `x`, if there is one.
  bool Try(Instruction* x, Take take) {
    std::optional<Operation> op = OperationOf(x, /*along_axis=*/true);
    if (op.has_value() && Try(x, op->name, take)) return true;
    if (op.has_value() && op->axis < 0) return false;
    op = OperationOf(x, /*along_axis=*/false);
    return op.has_value() && Try(x, op->name, take);
  }

 private:
  bool Try(Instruction* x, const std::string& name, Take take) {
    return absl::c_any_of(by_root_[name], [&](int i) {
      return Match::Find(rules_[i], x, ranges_, [&](const Match& match) {
        const auto replacement = Replacement::Of(rules_[i].to, match);
        if (!replacement.has_value() || !replacement->Pays(match)) return false;
        take(i, match, *replacement);
        return true;
      });
    });
  }

  const RuleSet& rules_;
  ValueRanges ranges_;
  absl::flat_hash_map<std::string, std::vector<int>> by_root_;
};

// A kernel that an earlier step made can hold only some operations.
Instructions Open(xla::HloModule& module) {
  Instructions open;
  for (const xla::HloComputation* body : Bodies(module)) {
    if (!IsInOneKernel(*body->root_instruction()))
      absl::c_copy(body->MakeInstructionPostOrder(), std::back_inserter(open));
  }
  return open;
}

absl::StatusOr<bool> TakeTurn(const RuleSet& rules, xla::HloModule& module,
                              std::vector<int64_t>& fired) {
  Matcher matcher(rules, module);
  bool changed = false;
  for (Instruction* x : Open(module)) {
    for (int step = 0; step < kMostSteps && x->parent() != nullptr; ++step) {
      Instruction* made = nullptr;
      const auto build = [&](int rule, const Match& match, const auto& with) {
        ++fired[rule];
        made = with.Build(match, matcher.ranges());
      };
      if (!matcher.Try(x, build)) break;
      ABSL_RETURN_IF_ERROR(x->ReplaceAllUsesWith(made));
      ABSL_RETURN_IF_ERROR(x->parent()->RemoveInstructionAndUnusedOperands(x));
      x = made;
      changed = true;
    }
  }
  return changed;
}

}  // namespace

Opportunities FindOpportunities(const RuleSet& rules, xla::HloModule& module) {
  Matcher matcher(rules, module);
  Opportunities found;
  absl::flat_hash_set<const Instruction*> seen;
  for (Instruction* x : Open(module)) {
    found.count += matcher.Try(x, [&](int, const Match& match, const auto&) {
      for (const auto& [term, part] : match.parts()) {
        if (term->kind == Term::kOperation && seen.insert(part).second)
          found.region.push_back(part);
      }
    });
  }
  return found;
}

absl::StatusOr<std::vector<int64_t>> Combine(const RuleSet& rules,
                                             xla::HloModule& module) {
  std::vector<int64_t> fired(rules.size());
  for (int turn = 1;; ++turn) {
    ABSL_ASSIGN_OR_RETURN(const bool changed, TakeTurn(rules, module, fired));
    if (!changed || turn == kMostTurns) return fired;
    ABSL_RETURN_IF_ERROR(Simplify(module, /*drops_zeros=*/false));
  }
}

}  // namespace xla_ml
