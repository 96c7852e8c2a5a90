#include "xla_ml_pass/runners/schema.h"

namespace xla_ml {

Schema::Schema(std::vector<std::string> actions)
    : actions_(std::move(actions)) {
  Add({"action_mask", "int64_t"}, /*per_action=*/true);
}

size_t Schema::AddScalar(std::string name) {
  return Add({std::move(name), "float"}, /*per_action=*/false);
}

size_t Schema::AddPerAction(std::string name) {
  return Add({std::move(name), "float"}, /*per_action=*/true);
}

size_t Schema::Add(TensorSpec spec, bool per_action) {
  if (per_action) spec.elements = actions_.size();
  const size_t offset = observation_bytes_;
  observation_bytes_ += spec.bytes();
  features_.push_back({std::move(spec), offset, per_action});
  return offset;
}

}  // namespace xla_ml
