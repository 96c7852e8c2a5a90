// A key of up to 32 bits and a place, in one s64. XLA sorts those without
// calling a comparator, and vectorises their minimum.

#ifndef XLA_ML_PASS_REWRITES_SHARED_PACKED_KEYS_H_
#define XLA_ML_PASS_REWRITES_SHARED_PACKED_KEYS_H_

#include "xla/literal_util.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {

using Direction = xla::ComparisonDirection;

template <typename T>
Instruction* Constant(const Instruction* like, T value) {
  return Filled(like, xla::LiteralUtil::CreateR0<T>(value));
}

bool IsFloat(const Instruction* x);
bool FitsInKey(const Instruction* x);

// Whether the operand of a sort or a reduce has places that fit, and two at
// least.
bool HasPackablePlaces(const Instruction* x);

// An s32 that rises as `x` goes in `direction`, with floats in total order. For
// f64 it is an s64.
Instruction* Key(Instruction* x, Direction direction);

Instruction* Pack(Instruction* key, Instruction* place);
Instruction* PlaceIn(Instruction* packed);

// A function of two s64 scalars.
xla::HloComputation* Scalar(
    xla::HloModule& module,
    absl::FunctionRef<Instruction*(Instruction*, Instruction*)> root);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_PACKED_KEYS_H_
