#include "xla_ml_pass/cli/command.h"
#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/embedded/embedded_runner.h"

int main(int argc, char** argv) {
  return xla_ml::RunCommand(argc, argv, xla_ml::CpuProblem(),
                            xla_ml::MakeEmbeddedRunner);
}
