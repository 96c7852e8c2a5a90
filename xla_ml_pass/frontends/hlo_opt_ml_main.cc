#include "xla_ml_pass/embedded/embedded_runner.h"
#include "xla_ml_pass/frontends/cli/command.h"
#include "xla_ml_pass/frontends/worker/serve.h"

int main(int argc, char** argv) {
  if (xla_ml::AsksToServe(argc, argv)) {
    xla_ml::Serve(xla_ml::CpuProblem(), xla_ml::MakeEmbeddedRunner);
  }
  return xla_ml::RunCommand(argc, argv, xla_ml::CpuProblem(),
                            xla_ml::MakeEmbeddedRunner);
}
