#ifndef XLA_ML_PASS_FRONTENDS_CLI_COMMAND_H_
#define XLA_ML_PASS_FRONTENDS_CLI_COMMAND_H_

#include "xla_ml_pass/driver/problem.h"
#include "xla_ml_pass/policy/runner.h"

namespace xla_ml {

// All of hlo-opt-ml, for `problem` and with the policies that `make_embedded`
// gives. Returns the exit status.
int RunCommand(int argc, char** argv, const Problem& problem,
               RunnerFactory make_embedded);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_CLI_COMMAND_H_
