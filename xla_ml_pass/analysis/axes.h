// How the axes of an instruction's result relate to those of its operands.

#ifndef XLA_ML_PASS_ANALYSIS_AXES_H_
#define XLA_ML_PASS_ANALYSIS_AXES_H_

#include "xla_ml_pass/analysis/instructions.h"

namespace xla_ml {

// No axis: all of the array is needed.
inline constexpr int64_t kWhole = -1;

// For each axis of a dot's side, the result's axis; kWhole if it is summed.
Dims ResultAxes(const Instruction* dot, int side);

// The same for a reduce's input.
Dims ResultAxes(const Instruction* reduce);

// Where `axis` is among `axes`, or kWhole.
int64_t PlaceOf(absl::Span<const int64_t> axes, int64_t axis);

// Whether OperandAxes knows the instruction.
bool CanBlock(const Instruction* x);

// To compute a block of `x` along `axis`, the axis to block of each operand.
std::optional<Dims> OperandAxes(const Instruction* x, int64_t axis);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_AXES_H_
