#include "xla_ml_pass/worker/serve.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/quiet_start.h"
#include "xla_ml_pass/worker/session.h"

namespace xla_ml {

bool AsksToServe(int argc, char** argv) {
  return argc == 2 && absl::string_view(argv[1]) == "--serve";
}

void Serve(Problem problem, RunnerFactory make_embedded) {
  EndQuietStart();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // XLA can print to stdout, which would corrupt the answers.
  const int answers = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);

  Session session(std::move(problem), make_embedded);
  for (std::string line; std::getline(std::cin, line);) {
    absl::StatusOr<Json::Value> answer = ParseJson(line);
    if (answer.ok()) answer = session.Handle(*answer);
    Json::Value error;
    error["error"] = std::string(answer.status().message());
    const std::string text = PrintJson(answer.value_or(error));
    if (!WriteAll(answers, text, "the answer").ok()) break;
  }
  _exit(0);
}

}  // namespace xla_ml
