#ifndef XLA_ML_PASS_CPU_INTERPRETER_H_
#define XLA_ML_PASS_CPU_INTERPRETER_H_

#include <vector>

#include "absl/status/status.h"
#include "xla_ml_pass/cpu/array.h"

namespace xla {
class HloModule;
}

namespace xla_ml {

// Runs the module in XLA's interpreter, which is slow, and shares none of the
// faults of its passes. The arrays have the layouts of the entry computation.
absl::Status Interpret(const xla::HloModule& module,
                       const std::vector<Array>& arguments,
                       std::vector<Array>& results);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_INTERPRETER_H_
