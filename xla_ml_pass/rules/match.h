// A place where a rule's pattern stands, and its conditions are known to hold.

#ifndef XLA_ML_PASS_RULES_MATCH_H_
#define XLA_ML_PASS_RULES_MATCH_H_

#include <optional>
#include <string>

#include "xla_ml_pass/rules/rule_set.h"
#include "xla_ml_pass/rules/value_ranges.h"

namespace xla_ml {

class Match {
 public:
  // Offers each way in which it matches, until `accept` returns true.
  static bool Find(const Rule& rule, Instruction* root,
                   const ValueRanges& ranges,
                   absl::FunctionRef<bool(const Match&)> accept);

  // Each term of the pattern that stands for an instruction, from the root on.
  const std::vector<std::pair<const Term*, Instruction*>>& parts() const {
    return parts_;
  }
  // Null if the pattern lacks the term.
  Instruction* Of(const Term& term) const;
  Instruction* Move(const Term& term) const;
  int64_t axis() const { return axis_; }

  // `otherwise` is for a term of literals alone.
  xla::PrimitiveType TypeOf(const Term& term,
                            xla::PrimitiveType otherwise) const;
  // The same for an operand of an operation whose result is of `type`.
  xla::PrimitiveType OperandType(const Term& term, size_t operand,
                                 xla::PrimitiveType type) const;
  Interval BoundsOf(const Term& term, xla::PrimitiveType type) const;

 private:
  using Next = absl::FunctionRef<bool()>;

  Match(const Rule& rule, const ValueRanges& ranges)
      : rule_(rule), ranges_(ranges) {}

  bool Bind(const Term& term, Instruction* x, Next next);
  bool BindOperation(const Term& term, Instruction* x, Next next);
  bool BindOperands(const Term& term, const Instructions& operands,
                    size_t first, Next next);
  bool Holds() const;
  std::optional<xla::PrimitiveType> NamedType(absl::string_view name) const;

  const Rule& rule_;
  const ValueRanges& ranges_;
  std::vector<std::pair<const Term*, Instruction*>> parts_;
  std::vector<std::pair<const Term*, int64_t>> sizes_;
  int64_t axis_ = -1;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_RULES_MATCH_H_
