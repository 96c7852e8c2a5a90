#ifndef XLA_ML_PASS_FRONTENDS_CLI_SUPERVISOR_H_
#define XLA_ML_PASS_FRONTENDS_CLI_SUPERVISOR_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace xla_ml {

// Who is at fault if the child dies or runs out of time now.
enum class Blame { kInput, kPlan };

// How a supervised child says what it is doing.
class Progress {
 public:
  // `activity` is the subject of a sentence: "action 'cse'". With no
  // `timeout_secs` it may take any time.
  void Begin(const std::string& activity, Blame blame, double timeout_secs = 0);

 private:
  friend class Supervisor;

  // These live in memory that both processes share.
  char activity_[512];
  volatile Blame blame_;
  volatile double timeout_secs_;
  volatile double start_secs_;
};

using Job =
    absl::FunctionRef<absl::StatusOr<std::vector<std::string>>(Progress&)>;

// Runs `job` in a child process and returns what it returned. XLA's passes can
// abort, hang or eat all memory; that becomes an error which names the
// activity, with code kAborted if the plan is to blame.
//
// It forks, so call it before any thread has started.
absl::StatusOr<std::vector<std::string>> RunSupervised(Job job);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_CLI_SUPERVISOR_H_
