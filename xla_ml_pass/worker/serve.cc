#include "xla_ml_pass/worker/serve.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "xla_ml_pass/env/sessions.h"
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

  Session session(problem, make_embedded);
  const std::unique_ptr<Sessions> environment = Sessions::Create(problem);
  const auto handle = [&](const Json::Value& request) {
    return request.isMember("call") ? environment->Handle(request)
                                    : session.Handle(request);
  };
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    const std::string text = AnswerJson(line, handle);
    if (!WriteAll(answers, text, "the answer").ok()) break;
  }
  _exit(0);
}

}  // namespace xla_ml
