#ifndef XLA_ML_PASS_ANALYSIS_PART_AXES_H_
#define XLA_ML_PASS_ANALYSIS_PART_AXES_H_

#include "xla_ml_pass/analysis/axes.h"

namespace xla_ml {

// OperandAxes, for more kinds of instruction, where `axis` is cut into so many
// equal parts.
std::optional<Dims> PartAxes(const Instruction* x, int64_t axis, int64_t parts);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_PART_AXES_H_
