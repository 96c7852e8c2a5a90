#include "xla_ml_pass/frontends/worker/serve.h"

#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

#include "xla_ml_pass/frontends/env/sessions.h"
#include "xla_ml_pass/frontends/worker/worker.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/lifetime.h"
#include "xla_ml_pass/support/quiet_start.h"

namespace xla_ml {
namespace {

// The kernel could watch the parent, but only the thread that started us, and a
// server's threads come and go.
void WatchParentAndMemory(pid_t parent) {
  for (; getppid() == parent && !HasPythonParentEnded(); usleep(100'000)) {
    if (!IsOverMemoryLimit(getpid())) continue;
    // In the form of XLA's last words, which the client looks for.
    std::cerr << "\nF] it went past " << DescribeMemoryLimit() << std::endl;
    break;
  }
  _exit(1);
}

}  // namespace

bool AsksToServe(int argc, char** argv) {
  return argc == 2 && absl::string_view(argv[1]) == "--serve";
}

void Serve(Problem problem, RunnerFactory make_embedded) {
  EndQuietStart();
  std::signal(SIGXFSZ, SIG_IGN);
  std::thread(WatchParentAndMemory, getppid()).detach();
  // If memory runs out, the kernel is to kill us, and not the user's program.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // XLA can print to stdout, which would corrupt the answers.
  const int answers = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);

  const auto worker = MakeWorker(problem, make_embedded),
             sessions = MakeSessions(problem);
  const auto handle = [&](const Json::Value& request) {
    auto answer = sessions->Handle(request);
    if (!answer.has_value()) answer = worker->Handle(request);
    return std::move(answer).value_or(absl::InvalidArgumentError(
        "the compiler does not know this request; build it again"));
  };
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    const std::string text = AnswerJson(line, handle);
    if (!WriteAll(answers, text, "the answer").ok()) break;
  }
  _exit(0);
}

}  // namespace xla_ml
