#ifndef XLA_ML_PASS_FRONTENDS_WORKER_SERVE_H_
#define XLA_ML_PASS_FRONTENDS_WORKER_SERVE_H_

#include "xla_ml_pass/driver/problem.h"
#include "xla_ml_pass/policy/runner.h"

namespace xla_ml {

// Whether a command line is just --serve, by which the Python library makes
// hlo-opt-ml a worker that has the embedded policies.
bool AsksToServe(int argc, char** argv);

// Answers each line of stdin, a JSON request, with one line on stdout: its
// reply, or {"error": ...}. Exits when stdin closes or the parent dies.
[[noreturn]] void Serve(Problem problem, RunnerFactory make_embedded = nullptr);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_WORKER_SERVE_H_
