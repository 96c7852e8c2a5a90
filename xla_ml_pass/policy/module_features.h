#ifndef XLA_ML_PASS_POLICY_MODULE_FEATURES_H_
#define XLA_ML_PASS_POLICY_MODULE_FEATURES_H_

#include <functional>
#include <string>
#include <vector>

#include "xla_ml_pass/policy/module_profile.h"

namespace xla_ml {

// A number that describes a module, raw: normalising it is the model's job.
// Policies bind to the name, so a released name keeps its meaning.
struct ModuleFeature {
  std::string name;
  std::string help;
  std::function<double(const Profile&)> compute;
};

const std::vector<ModuleFeature>& ModuleFeatures();

}  // namespace xla_ml

#endif  // XLA_ML_PASS_POLICY_MODULE_FEATURES_H_
