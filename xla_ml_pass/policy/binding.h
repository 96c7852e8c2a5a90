#ifndef XLA_ML_PASS_POLICY_BINDING_H_
#define XLA_ML_PASS_POLICY_BINDING_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla_ml_pass/policy/runner.h"
#include "xla_ml_pass/support/json.h"

namespace xla_ml {

// Matches a model to a Schema by name. The model may know fewer features and
// actions than the compiler, in any order.
class Binding {
 public:
  // `policy_spec` is the model's policy_spec.json, and `inputs` are those of
  // its signature. The error names everything that the compiler cannot supply.
  static absl::StatusOr<Binding> Create(const Schema& schema,
                                        const Json::Value& policy_spec,
                                        const std::vector<TensorSpec>& inputs);

  // Copies features to `buffers`, one for each input. Those of tf-agents' own
  // inputs (step type, reward, discount) are left as they are.
  void Fill(const Observation& observation,
            absl::Span<char* const> buffers) const;

  // Turns the model's index of an action into the Schema's.
  absl::StatusOr<int> ToSchemaAction(int64_t model_action) const;

  // The Schema's index of each of the model's actions.
  const std::vector<int>& actions() const { return actions_; }

  const PolicyTraits& traits() const { return traits_; }

 private:
  struct Copy {
    size_t input;
    size_t offset;
    size_t element_bytes;
    bool per_action;
  };

  std::vector<int> actions_;
  std::vector<Copy> copies_;
  PolicyTraits traits_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_POLICY_BINDING_H_
