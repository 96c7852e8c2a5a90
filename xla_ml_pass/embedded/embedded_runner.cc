#include "xla_ml_pass/embedded/embedded_runner.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/policy/binding.h"
#include "xla_ml_pass/support/files.h"

// tfcompile writes these headers, and they are not free of warnings.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Weverything"
#include "xla_ml_pass/embedded/memory_policy.h"
#include "xla_ml_pass/embedded/runtime_policy.h"
#include "xla_ml_pass/embedded/size_policy.h"
#pragma clang diagnostic pop

namespace xla_ml {
namespace {

template <typename CompiledPolicy>
class EmbeddedRunner : public Runner {
 public:
  absl::Status Bind(const Schema& schema, const char* description_json) {
    ABSL_ASSIGN_OR_RETURN(const Json::Value description,
                          ParseJson(description_json));
    std::vector<TensorSpec> inputs;
    for (const Json::Value& input : description["inputs"]) {
      const int index = model_.LookupArgIndex(input["feed"].asString());
      if (index < 0) continue;  // The model does not read it.
      inputs.push_back({input["name"].asString(), input["type"].asString(),
                        input["elements"].asInt64()});
      buffers_.push_back(static_cast<char*>(model_.arg_data(index)));
      std::memset(buffers_.back(), 0, model_.arg_size(index));
    }
    decision_index_ = model_.LookupResultIndex(description["fetch"].asString());
    ABSL_ASSIGN_OR_RETURN(
        binding_, Binding::Create(schema, description["policy_spec"], inputs));
    return absl::OkStatus();
  }

  absl::StatusOr<Decision> Decide(const Observation& observation) override {
    binding_.Fill(observation, buffers_);
    if (!model_.Run()) return absl::InternalError("the embedded policy failed");
    const auto* chosen =
        static_cast<const int64_t*>(model_.result_data(decision_index_));
    ABSL_ASSIGN_OR_RETURN(const int action, binding_.ToSchemaAction(*chosen));
    return Decision{action, {}};
  }

  PolicyTraits traits() const override { return binding_.traits(); }

 private:
  CompiledPolicy model_;
  Binding binding_;
  std::vector<char*> buffers_;
  int decision_index_ = 0;
};

template <typename CompiledPolicy>
RunnerOr MakeBound(const Schema& schema, const char* description) {
  auto runner = std::make_unique<EmbeddedRunner<CompiledPolicy>>();
  ABSL_RETURN_IF_ERROR(
      WithContext("the embedded policy", runner->Bind(schema, description)));
  return runner;
}

}  // namespace

RunnerOr MakeEmbeddedRunner(const Schema& schema, Objective objective) {
  switch (objective) {
    case Objective::kRuntime:
      return MakeBound<RuntimePolicy>(schema, kRuntimePolicyDescription);
    case Objective::kMemory:
      return MakeBound<MemoryPolicy>(schema, kMemoryPolicyDescription);
    case Objective::kSize:
      return MakeBound<SizePolicy>(schema, kSizePolicyDescription);
  }
}

}  // namespace xla_ml
