#ifndef XLA_ML_PASS_ACTIONS_PLAN_H_
#define XLA_ML_PASS_ACTIONS_PLAN_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace xla_ml {

// The actions of one episode, without `stop`. docs/formats.md gives the JSON.
struct Plan {
  std::vector<std::string> actions;
  // Derived from `actions`, for people who run XLA without us.
  std::string xla_flags;
  // What the plan was made for. A hand-written plan can leave these out.
  std::string xla_version;
  std::string input_fingerprint;
  // Why it is empty, if the module left no choice.
  std::string note = "";
};

absl::StatusOr<Plan> ReadPlan(const std::string& path);

std::string PrintPlan(const Plan& plan);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ACTIONS_PLAN_H_
