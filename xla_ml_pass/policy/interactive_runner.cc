#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "xla_ml_pass/policy/runner.h"
#include "xla_ml_pass/policy/training_log.h"
#include "xla_ml_pass/support/files.h"

namespace xla_ml {
namespace {

// The process must ignore SIGPIPE, or a dead host kills it.
class InteractiveRunner : public Runner {
 public:
  InteractiveRunner(const Schema& schema, std::string base)
      : base_(std::move(base)), num_actions_(schema.actions().size()) {}

  ~InteractiveRunner() override {
    close(from_host_);
    close(to_host_);
  }

  absl::Status Open(const Schema& schema) {
    // The host opens them in this order too; any other would deadlock.
    ABSL_ASSIGN_OR_RETURN(from_host_, OpenPipe(base_ + ".in", O_RDONLY));
    ABSL_ASSIGN_OR_RETURN(to_host_, OpenPipe(base_ + ".out", O_WRONLY));
    return Send(ChannelPreamble(schema));
  }

  absl::StatusOr<Decision> Decide(const Observation& observation) override {
    ABSL_RETURN_IF_ERROR(Send(ObservationRecord(step_++, observation.bytes())));
    int64_t advice;
    char* bytes = reinterpret_cast<char*>(&advice);
    for (size_t have = 0; have < sizeof(advice);) {
      const ssize_t count =
          read(from_host_, bytes + have, sizeof(advice) - have);
      if (count > 0) {
        have += count;
      } else if (count == 0 || errno != EINTR) {
        return HostGone();
      }
    }
    if (advice < 0 || advice >= num_actions_) {
      return absl::OutOfRangeError(
          absl::StrCat("the host on ", base_, " advised action ", advice,
                       "; advice is an int64 from 0 to ", num_actions_ - 1));
    }
    return Decision{static_cast<int>(advice), {}};
  }

  // The protocol has one episode.
  bool can_decide_again() const override { return false; }

 private:
  static absl::StatusOr<int> OpenPipe(const std::string& path, int mode) {
    const int descriptor = open(path.c_str(), mode);
    if (descriptor >= 0) return descriptor;
    return absl::FailedPreconditionError(
        absl::StrCat("cannot open ", path, ": ", std::strerror(errno),
                     "; the host makes both pipes with mkfifo first"));
  }

  absl::Status Send(absl::string_view bytes) {
    return WriteAll(to_host_, bytes, base_).ok() ? absl::OkStatus()
                                                 : HostGone();
  }

  absl::Status HostGone() const {
    return absl::UnavailableError(absl::StrCat(
        "the host on ", base_, " closed its pipe before it advised 'stop'"));
  }

  const std::string base_;
  const int num_actions_;
  int from_host_ = -1;
  int to_host_ = -1;
  int step_ = 0;
};

}  // namespace

RunnerOr MakeInteractiveRunner(const Schema& schema, const std::string& base) {
  auto runner = std::make_unique<InteractiveRunner>(schema, base);
  ABSL_RETURN_IF_ERROR(runner->Open(schema));
  return runner;
}

}  // namespace xla_ml
