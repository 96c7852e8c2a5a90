// hlo-ml-worker: the compiler as a long-lived process, for search and training.
// It keeps the latest module, policy and stock program between requests, which
// saves their cost on every candidate. Its client times it out and restarts it.
// It holds the environment's episodes too. Only our own Python speaks to it.

#include "xla_ml_pass/frontends/worker/serve.h"

int main() { xla_ml::Serve(xla_ml::CpuProblem()); }
