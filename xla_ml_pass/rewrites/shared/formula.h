// Longer pieces of HLO, written with the operators of XLA's builder.

#ifndef XLA_ML_PASS_REWRITES_SHARED_FORMULA_H_
#define XLA_ML_PASS_REWRITES_SHARED_FORMULA_H_

#include <type_traits>

#include "xla/hlo/builder/lib/constants.h"
#include "xla/hlo/builder/xla_builder.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {

using xla::XlaOp;
using Operands = absl::Span<const XlaOp>;
using Formula = absl::FunctionRef<XlaOp(Operands)>;

// Adds `formula` of `operands` beside `origin`, as if from the same line of the
// user's program.
Instruction* Apply(const Instruction* origin, const Instructions& operands,
                   Formula formula);

// Gives the users of `x` the formula of its operands instead.
absl::Status ReplaceBy(Instruction* x, Formula formula);

// A loop of so many trips. `step` gets an s32 counter and the state.
std::vector<XlaOp> Repeat(
    int64_t trips, Operands state,
    absl::FunctionRef<std::vector<XlaOp>(XlaOp, Operands)> step);

Dims DimsOf(XlaOp x);
xla::PrimitiveType TypeOf(XlaOp x);

// As in builders.h.
XlaOp Barrier(XlaOp x);
XlaOp Pick(XlaOp x, int64_t axis, int64_t index);

// Joins arrays along a new first axis.
XlaOp Stack(Operands parts);

// Each element's s32 index along an axis.
XlaOp Places(XlaOp like, int64_t axis);

template <typename T>
using WithNumber = std::enable_if_t<std::is_arithmetic_v<T>, XlaOp>;

#define XLA_ML_WITH_NUMBER(symbol, function)             \
  template <typename T>                                  \
  WithNumber<T> operator symbol(XlaOp x, T number) {     \
    return xla::function(x, xla::ScalarLike(x, number)); \
  }
XLA_ML_WITH_NUMBER(+, Add)
XLA_ML_WITH_NUMBER(-, Sub)
XLA_ML_WITH_NUMBER(*, Mul)
XLA_ML_WITH_NUMBER(&, And)
XLA_ML_WITH_NUMBER(|, Or)
XLA_ML_WITH_NUMBER(<<, ShiftLeft)
XLA_ML_WITH_NUMBER(>>, ShiftRightLogical)
XLA_ML_WITH_NUMBER(<, Lt)
XLA_ML_WITH_NUMBER(<=, Le)
XLA_ML_WITH_NUMBER(>, Gt)
XLA_ML_WITH_NUMBER(==, Eq)
#undef XLA_ML_WITH_NUMBER

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_FORMULA_H_
