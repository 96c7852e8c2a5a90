// Instructions, as the operations of the rules' language.

#ifndef XLA_ML_PASS_RULES_OPERATION_H_
#define XLA_ML_PASS_RULES_OPERATION_H_

#include <optional>
#include <string>

#include "xla_ml_pass/analysis/instructions.h"
#include "xla_ml_pass/rules/interval.h"

namespace xla_ml {

// Rules are proved for sizes under this, and apply only to those.
inline constexpr int64_t kSizeLimit = int64_t{1} << 30;

struct Operation {
  // Without the label that "to", "iota" and "move" take in a term.
  std::string name;
  Instructions operands = {};
  // They follow the operands in a term.
  Dims sizes = {};
  // Of a slice and the like, which leaves all other axes as they are.
  int64_t axis = -1;
};

// A rule sees arrays either along one axis, or flat. In the second view a
// broadcast, a transpose, a slice and a reversal are all a "move".
std::optional<Operation> OperationOf(Instruction* x, bool along_axis);

bool IsElementwiseName(absl::string_view name);
bool IsAxisName(absl::string_view name);

// Whether the two operands may change places.
bool Commutes(const Operation& operation);

// Whether both take the same elements of operands with the same dimensions.
bool IsSameMove(const Instruction* a, const Instruction* b);

// The constant of one element that fills `x`; or null.
const Instruction* FillOf(const Instruction* x);
bool IsSameFill(const Instruction* a, const Instruction* b);

// Of the elements of a constant.
Interval BoundsOf(const xla::Literal& literal);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_RULES_OPERATION_H_
