#include "xla_ml_pass/frontends/cli/supervisor.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "re2/re2.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/lifetime.h"

namespace xla_ml {
namespace {

using Result = absl::StatusOr<std::vector<std::string>>;

double NowSecs() {
  return std::chrono::duration<double>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

// The status code, then each string (or the error) behind its length.
std::string Encode(const Result& result) {
  std::string bytes(1, static_cast<char>(result.status().code()));
  const std::vector<std::string> error = {
      std::string(result.status().message())};
  for (const std::string& part : result.ok() ? *result : error) {
    const size_t size = part.size();
    bytes.append(reinterpret_cast<const char*>(&size), sizeof(size));
    bytes += part;
  }
  return bytes;
}

Result Decode(absl::string_view bytes) {
  const auto code = static_cast<absl::StatusCode>(bytes[0]);
  bytes.remove_prefix(1);
  std::vector<std::string> parts;
  while (!bytes.empty()) {
    size_t size;
    std::memcpy(&size, bytes.data(), sizeof(size));
    parts.emplace_back(bytes.substr(sizeof(size), size));
    bytes.remove_prefix(sizeof(size) + size);
  }
  if (code != absl::StatusCode::kOk) return absl::Status(code, parts[0]);
  return parts;
}

bool UserWantsXlaLogs() {
  return getenv("TF_CPP_VMODULE") || getenv("TF_CPP_MAX_VLOG_LEVEL");
}

}  // namespace

void Progress::Begin(const std::string& activity, Blame blame,
                     double timeout_secs) {
  timeout_secs_ = 0;
  std::snprintf(activity_, sizeof(activity_), "%s", activity.c_str());
  blame_ = blame;
  start_secs_ = NowSecs();
  timeout_secs_ = timeout_secs;
}

class Supervisor {
 public:
  explicit Supervisor(Progress& progress) : progress_(progress) {}

  Result Run(Job job) {
    int result_pipe[2], log_pipe[2];
    const pid_t parent = getpid();
    if (pipe(result_pipe) != 0 || pipe(log_pipe) != 0 ||
        (child_ = fork()) < 0) {
      return absl::ErrnoToStatus(errno, "cannot start a child process");
    }
    if (child_ == 0) {
      DieWith(parent);
      const rlimit no_core_file = {0, 0};
      setrlimit(RLIMIT_CORE, &no_core_file);
      dup2(log_pipe[1], STDERR_FILENO);
      const absl::Status sent =
          WriteAll(result_pipe[1], Encode(job(progress_)), "the result");
      std::fflush(stdout);  // XLA can dump there.
      _exit(!sent.ok());
    }
    close(result_pipe[1]);
    close(log_pipe[1]);
    std::string received[2];
    const std::string killed_for = Watch(result_pipe[0], log_pipe[0], received);
    int status;
    waitpid(child_, &status, 0);
    if (UserWantsXlaLogs()) std::fputs(received[1].c_str(), stderr);
    if (status == 0 && !received[0].empty()) return Decode(received[0]);
    return absl::Status(
        progress_.blame_ == Blame::kPlan ? absl::StatusCode::kAborted
                                         : absl::StatusCode::kInternal,
        absl::StrCat(progress_.activity_, " ",
                     killed_for.empty() ? DescribeDeath(status, received[1])
                                        : killed_for));
  }

 private:
  // Reads both pipes to their ends. Returns why it killed the child, if it did.
  std::string Watch(int result_pipe, int log_pipe, std::string received[2]) {
    pollfd pipes[] = {{result_pipe, POLLIN, 0}, {log_pipe, POLLIN, 0}};
    std::string killed_for;
    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
      poll(pipes, 2, /*timeout=*/50);
      for (int i = 0; i < 2; ++i) {
        if (pipes[i].revents == 0) continue;
        char chunk[1 << 16];
        const ssize_t count = read(pipes[i].fd, chunk, sizeof(chunk));
        if (count > 0) received[i].append(chunk, count);
        if (count == 0) close(std::exchange(pipes[i].fd, -1));
      }
      if (!killed_for.empty()) continue;
      const double timeout = progress_.timeout_secs_;
      if (timeout > 0 && NowSecs() - progress_.start_secs_ > timeout) {
        killed_for = absl::StrCat("did not finish in ", timeout, " s");
      } else if (IsOverMemoryLimit(child_)) {
        killed_for = absl::StrCat("went past ", DescribeMemoryLimit());
      }
      if (!killed_for.empty()) kill(child_, SIGKILL);
    }
    return killed_for;
  }

  static std::string DescribeDeath(int status, const std::string& log) {
    std::string cause =
        WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited early";
    static const LazyRE2 kFatalLine = {
        R"((?m)^(?:F\d{4} |\S+ \S+ F )[^\]]*\] (.*))"};
    RE2::PartialMatch(log, *kFatalLine, &cause);
    return absl::StrCat("crashed XLA (", cause, ")");
  }

  Progress& progress_;
  pid_t child_ = -1;
};

Result RunSupervised(Job job) {
  void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return absl::ErrnoToStatus(errno, "mmap");
  const absl::Cleanup unmap = [&] { munmap(shared, sizeof(Progress)); };
  Progress& progress = *new (shared) Progress();
  progress.Begin("starting", Blame::kInput);
  return Supervisor(progress).Run(job);
}

}  // namespace xla_ml
