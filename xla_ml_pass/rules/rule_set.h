// A file of proved rules.

#ifndef XLA_ML_PASS_RULES_RULE_SET_H_
#define XLA_ML_PASS_RULES_RULE_SET_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xla_ml_pass/rules/term.h"

namespace xla_ml {

// Names that share one type, and the types that a rule was proved for.
struct TypeClass {
  std::vector<std::string> names;
  std::vector<xla::PrimitiveType> types;
};

struct Rule {
  Term from;
  Term to;
  std::vector<Term> conditions;
  std::vector<TypeClass> classes;
  bool is_along_axis = false;
};

// Of those that match, the first is taken.
using RuleSet = std::vector<Rule>;

// It refuses a rule that is not, letter for letter, one that the prover sealed.
absl::StatusOr<RuleSet> ReadRules(const std::string& path);

// Those that `combine` applies: the embedded ones, unless UseRules came first.
const absl::StatusOr<RuleSet>& RulesInUse();
absl::Status UseRules(const std::string& path);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_RULES_RULE_SET_H_
