// hlo-ml-worker: the compiler as a long-lived process, for search and training.
// It keeps the latest module, policy and stock program between requests, which
// saves their cost on every candidate. Its client times it out and restarts it.
//
// Each line of stdin is a JSON request, and gets one line on stdout: the
// answer, or {"error": ...}. Only python/compiler/worker.py speaks this.

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/quiet_start.h"
#include "xla_ml_pass/worker/session.h"

int main() {
  xla_ml::EndQuietStart();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // XLA can print to stdout, which would corrupt the answers.
  const int answers = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);

  xla_ml::Session session(xla_ml::CpuProblem());
  for (std::string line; std::getline(std::cin, line);) {
    absl::StatusOr<Json::Value> answer = xla_ml::ParseJson(line);
    if (answer.ok()) answer = session.Handle(*answer);
    Json::Value error;
    error["error"] = std::string(answer.status().message());
    const std::string text = xla_ml::PrintJson(answer.value_or(error));
    if (!xla_ml::WriteAll(answers, text, "the answer").ok()) break;
  }
  _exit(0);
}
