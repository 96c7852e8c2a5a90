#ifndef XLA_ML_PASS_EMBEDDED_EMBEDDED_RUNNER_H_
#define XLA_ML_PASS_EMBEDDED_EMBEDDED_RUNNER_H_

#include "xla_ml_pass/policy/runner.h"
#include "xla_ml_pass/support/objective.h"

namespace xla_ml {

// Release mode: the policy for `objective` that the build compiled to machine
// code.
RunnerOr MakeEmbeddedRunner(const Schema& schema,
                            Objective objective = Objective::kRuntime);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_EMBEDDED_EMBEDDED_RUNNER_H_
