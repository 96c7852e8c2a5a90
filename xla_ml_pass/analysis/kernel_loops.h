// Loops that XLA compiles into one kernel.

#ifndef XLA_ML_PASS_ANALYSIS_KERNEL_LOOPS_H_
#define XLA_ML_PASS_ANALYSIS_KERNEL_LOOPS_H_

#include "xla_ml_pass/analysis/instructions.h"

namespace xla_ml {

// XLA puts this attribute on the call of such a loop.
inline constexpr char kOneKernelAttribute[] = "xla_cpu_small_call";

// XLA has two emitters for elementwise operations. The older one compiles every
// such loop, and the kernels of some settings. It computes a few operations
// worse than the newer one, and a plan must not hand it those.
bool SuitsOlderEmitter(Op opcode, xla::PrimitiveType type);

// Whether a loop with the instruction can be one kernel.
bool FitsInKernel(const Instruction* x);

bool IsInOneKernel(const Instruction& instruction);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_KERNEL_LOOPS_H_
