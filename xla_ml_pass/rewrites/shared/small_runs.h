// The small operations of a computation, in as few runs as the others allow.

#ifndef XLA_ML_PASS_REWRITES_SHARED_SMALL_RUNS_H_
#define XLA_ML_PASS_REWRITES_SHARED_SMALL_RUNS_H_

#include "xla_ml_pass/rewrites/shared/kernel_call.h"

namespace xla_ml {

// Whether it could share a kernel, and does too little to need its own. A loop,
// a conditional or a call is small if all inside it is.
bool IsSmall(const Instruction* x);

// What the computation needs for its result and its effects, operands first.
Instructions Live(const xla::HloComputation& computation);

// Each run needs only earlier ones and what lies between them. An instruction
// joins one if it is small and passes `may_join`.
std::vector<Instructions> SmallRuns(const xla::HloComputation& computation,
                                    Test may_join);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_SMALL_RUNS_H_
