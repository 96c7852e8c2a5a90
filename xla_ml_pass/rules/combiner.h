// Applies a set of rules to a module.

#ifndef XLA_ML_PASS_RULES_COMBINER_H_
#define XLA_ML_PASS_RULES_COMBINER_H_

#include "xla_ml_pass/analysis/instructions.h"
#include "xla_ml_pass/rules/rule_set.h"

namespace xla_ml {

struct Opportunities {
  int64_t count = 0;
  // What they would replace.
  Instructions region;
};

// Changes nothing.
Opportunities FindOpportunities(const RuleSet& rules, xla::HloModule& module);

// Takes turns with XLA's simplifier, which has yet to follow the last turn.
// Returns how often each rule fired.
absl::StatusOr<std::vector<int64_t>> Combine(const RuleSet& rules,
                                             xla::HloModule& module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_RULES_COMBINER_H_
