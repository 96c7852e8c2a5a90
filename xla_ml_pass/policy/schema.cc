#include "xla_ml_pass/policy/schema.h"

namespace xla_ml {

Schema::Schema(std::vector<std::string> actions)
    : actions_(std::move(actions)) {
  Add({"action_mask", "1 for each action that is allowed"}, "int64_t",
      /*per_action=*/true);
}

size_t Schema::AddScalar(FeatureInfo info) {
  return Add(std::move(info), "float", /*per_action=*/false);
}

size_t Schema::AddPerAction(FeatureInfo info) {
  return Add(std::move(info), "float", /*per_action=*/true);
}

size_t Schema::Add(FeatureInfo info, const char* type, bool per_action) {
  TensorSpec spec{std::move(info.name), type};
  if (per_action) spec.elements = actions_.size();
  const size_t offset = observation_bytes_;
  observation_bytes_ += spec.bytes();
  features_.push_back(
      {std::move(spec), std::move(info.help), offset, per_action});
  return offset;
}

}  // namespace xla_ml
