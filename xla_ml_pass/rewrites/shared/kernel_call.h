// Calls that XLA compiles into one kernel, with all that is inside them.

#ifndef XLA_ML_PASS_REWRITES_SHARED_KERNEL_CALL_H_
#define XLA_ML_PASS_REWRITES_SHARED_KERNEL_CALL_H_

#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {

// Launching a kernel takes about as long as the work on this many elements.
inline constexpr int64_t kSmallElements = 8192;

// A kernel cannot call XLA's runtime. So among `inside`, scatters become loops,
// and reductions leave the library.
absl::Status PrepareForKernel(const Instructions& inside);

Instruction* CallAsKernel(const Instruction* beside, const Instructions& inputs,
                          std::unique_ptr<xla::HloComputation> kernel);

// It costs nothing to repeat, or is computed only where one slice reads it. So
// each kernel that needs it gets a copy.
bool IsGlue(const Instruction* x);

struct Kernel {
  // What it computes, as it stands inside.
  xla::HloComputation* work;
  Instructions results;
};

// Copies `members`, operands first, into a kernel that gives `results`. A
// result that is no member is only handed through.
Kernel Outline(const Instructions& members, const Instructions& results);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_KERNEL_CALL_H_
