// The terms of rules, as in select(lt(x, 0), add(x, a), x). docs/rules.md has
// their language.

#ifndef XLA_ML_PASS_RULES_TERM_H_
#define XLA_ML_PASS_RULES_TERM_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xla_ml_pass/rules/interval.h"

namespace xla_ml {

struct Term {
  enum Kind { kOperation, kVariable, kConstant, kSize, kLiteral };

  static absl::StatusOr<Term> Parse(absl::string_view text);

  // Whether it has the same value everywhere, which is known when compiling.
  bool IsFixed() const;
  // Whether that operand is the start of a dynamic slice or update.
  bool IsStart(size_t operand) const;
  bool Any(absl::FunctionRef<bool(const Term&)> test) const;

  Kind kind = kOperation;
  // For to_T and move_1, the parts before and after the underscore.
  std::string name = "";
  std::string label = "";
  Number value = 0;
  std::vector<Term> operands = {};
  // Without spaces.
  std::string text = "";
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_RULES_TERM_H_
