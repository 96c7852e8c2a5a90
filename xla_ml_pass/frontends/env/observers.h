#ifndef XLA_ML_PASS_FRONTENDS_ENV_OBSERVERS_H_
#define XLA_ML_PASS_FRONTENDS_ENV_OBSERVERS_H_

#include <vector>

#include "xla_ml_pass/frontends/env/position.h"
#include "xla_ml_pass/support/json.h"

namespace xla_ml {

// One thing that can be asked about a position. Users name it, so a released
// name keeps its meaning.
struct Observer {
  const char* name;
  // How a client reads it: one of those in python/env/observations.py.
  const char* type;
  const char* description;
  std::function<absl::StatusOr<Json::Value>(Position&)> compute;
  bool is_platform_dependent = false;
  bool is_deterministic = true;
};

const std::vector<Observer>& Observers();

// The names in the observation "features", in its order.
std::vector<std::string> FeatureVectorNames(const Problem& problem);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_ENV_OBSERVERS_H_
