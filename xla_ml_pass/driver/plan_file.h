// A plan as JSON. docs/formats.md describes it.

#ifndef XLA_ML_PASS_DRIVER_PLAN_FILE_H_
#define XLA_ML_PASS_DRIVER_PLAN_FILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xla_ml_pass/driver/episode.h"

namespace xla_ml {

struct StoredPlan {
  std::vector<Step> steps;
  // What the plan was made for. A hand-written plan can leave these out.
  std::string xla_version;
  std::string input_fingerprint;
};

absl::StatusOr<StoredPlan> ReadPlan(const ActionTable& actions,
                                    const std::string& path);

std::string PrintPlan(const Episode& episode,
                      const std::string& input_fingerprint);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_PLAN_FILE_H_
