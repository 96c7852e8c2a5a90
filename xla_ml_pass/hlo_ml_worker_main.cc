// hlo-ml-worker: the compiler as a long-lived process, for search and training.
// It keeps the latest module, policy and stock program between requests, which
// saves their cost on every candidate. Its client times it out and restarts it.
// Only python/compiler/worker.py speaks its protocol.

#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/worker/serve.h"

int main() { xla_ml::Serve(xla_ml::CpuProblem()); }
