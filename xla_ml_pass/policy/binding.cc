#include "xla_ml_pass/policy/binding.h"

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace xla_ml {
namespace {

constexpr int kPolicyVersion = 1;

// tf-agents calls an input "0/observation/cost", or just "cost".
absl::string_view FeatureName(absl::string_view input) {
  return input.substr(input.rfind('/') + 1);
}

bool IsTimeStepField(absl::string_view name) {
  return name == "step_type" || name == "reward" || name == "discount";
}

}  // namespace

absl::StatusOr<Binding> Binding::Create(const Schema& schema,
                                        const Json::Value& policy_spec,
                                        const std::vector<TensorSpec>& inputs) {
  ABSL_RETURN_IF_ERROR(CheckFormatVersion(policy_spec, kPolicyVersion));
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> actions,
                        GetStrings(policy_spec, "actions"));
  Binding binding;
  const Json::Value& threads = policy_spec["trained_threads"];
  if (!threads.isNull() && !threads.isInt()) {
    return absl::InvalidArgumentError(
        "trained_threads in policy_spec.json must be a whole number");
  }
  const bool orders_kernels = policy_spec["problem"] == "sites+order";
  binding.traits_ = {threads.asInt(),
                     orders_kernels || policy_spec["problem"] == "sites",
                     orders_kernels};
  std::vector<std::string> differences;
  for (const std::string& action : actions) {
    const auto found = absl::c_find(schema.actions(), action);
    if (found == schema.actions().end()) {
      differences.push_back(absl::StrCat("no action '", action, "'"));
    }
    binding.actions_.push_back(found - schema.actions().begin());
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    const TensorSpec& input = inputs[index];
    const absl::string_view name = FeatureName(input.name);
    if (IsTimeStepField(name)) continue;
    const auto feature = absl::c_find_if(
        schema.features(), [&](const auto& f) { return f.spec.name == name; });
    if (feature == schema.features().end()) {
      differences.push_back(absl::StrCat("no feature '", name, "'"));
      continue;
    }
    const int64_t elements = feature->per_action ? actions.size() : 1;
    if (input.type != feature->spec.type || input.elements != elements) {
      differences.push_back(absl::StrCat(
          "feature '", name, "' as ", feature->spec.type, "[", elements,
          "], not ", input.type, "[", input.elements, "]"));
    }
    binding.copies_.push_back({index, feature->offset,
                               feature->spec.element_bytes(),
                               feature->per_action});
  }
  if (!differences.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the policy does not fit this compiler, which has ",
        absl::StrJoin(differences, "; "),
        ". Use the release that it was trained with, or train it again"));
  }
  return binding;
}

void Binding::Fill(const Observation& observation,
                   absl::Span<char* const> buffers) const {
  for (const Copy& copy : copies_) {
    const char* from = observation.bytes().data() + copy.offset;
    char* to = buffers[copy.input];
    if (!copy.per_action) {
      std::memcpy(to, from, copy.element_bytes);
      continue;
    }
    for (int action : actions_) {
      std::memcpy(to, from + action * copy.element_bytes, copy.element_bytes);
      to += copy.element_bytes;
    }
  }
}

absl::StatusOr<int> Binding::ToSchemaAction(int64_t model_action) const {
  if (model_action < 0 || model_action >= static_cast<int>(actions_.size())) {
    return absl::FailedPreconditionError(
        absl::StrCat("the policy chose action ", model_action, ", but its ",
                     "policy_spec.json names ", actions_.size()));
  }
  return actions_[model_action];
}

}  // namespace xla_ml
