#ifndef XLA_ML_PASS_WORKER_SERVE_H_
#define XLA_ML_PASS_WORKER_SERVE_H_

#include "xla_ml_pass/driver/problem.h"

namespace xla_ml {

// Answers each line of stdin, a JSON request, with one line on stdout: what
// Session says, or {"error": ...}. Exits when stdin closes or the parent dies.
[[noreturn]] void Serve(Problem problem);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_WORKER_SERVE_H_
