#ifndef XLA_ML_PASS_SUPPORT_OBJECTIVE_H_
#define XLA_ML_PASS_SUPPORT_OBJECTIVE_H_

namespace xla_ml {

// What a plan minimises: measured time, the temporary bytes of XLA's buffer
// assignment, or the instructions in the final module.
enum class Objective { kRuntime, kMemory, kSize };

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SUPPORT_OBJECTIVE_H_
