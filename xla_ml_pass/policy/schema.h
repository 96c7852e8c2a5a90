#ifndef XLA_ML_PASS_POLICY_SCHEMA_H_
#define XLA_ML_PASS_POLICY_SCHEMA_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace xla_ml {

struct TensorSpec {
  std::string name;
  std::string type;  // As MLGO's log spells it: "float" or "int64_t".
  int64_t elements = 1;

  size_t element_bytes() const { return type == "float" ? 4 : 8; }
  size_t bytes() const { return elements * element_bytes(); }
};

// Policies bind to the name, so a released name keeps its meaning.
struct FeatureInfo {
  std::string name;
  std::string help;
};

// What the compiler tells a policy, and what the policy can choose from. The
// one description behind the buffers, the log and the binding of models.
class Schema {
 public:
  struct Feature {
    TensorSpec spec;
    std::string help;
    size_t offset;    // Into an Observation.
    bool per_action;  // One element for each action, in their order.
  };

  // The first action ends the episode. "action_mask" is there from the start.
  explicit Schema(std::vector<std::string> actions);

  // Both add a float feature and return its offset.
  size_t AddScalar(FeatureInfo info);
  size_t AddPerAction(FeatureInfo info);

  const std::vector<std::string>& actions() const { return actions_; }
  const std::vector<Feature>& features() const { return features_; }
  size_t observation_bytes() const { return observation_bytes_; }

 private:
  size_t Add(FeatureInfo info, const char* type, bool per_action);

  std::vector<std::string> actions_;
  std::vector<Feature> features_;
  size_t observation_bytes_ = 0;
};

// The values of a Schema's features, packed as the log and the pipes want them.
class Observation {
 public:
  explicit Observation(const Schema& schema)
      : bytes_(schema.observation_bytes(), '\0') {}

  void Set(size_t offset, float value, int element = 0) {
    std::memcpy(&bytes_[offset + element * sizeof(value)], &value,
                sizeof(value));
  }

  float Get(size_t offset) const {
    float value;
    std::memcpy(&value, &bytes_[offset], sizeof(value));
    return value;
  }

  // The mask comes first. It is 0 or 1, and x86 is little-endian.
  void Allow(int action, bool allowed) {
    bytes_[action * sizeof(int64_t)] = allowed;
  }
  bool allows(int action) const { return bytes_[action * sizeof(int64_t)]; }

  absl::string_view bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_POLICY_SCHEMA_H_
