#include <cmath>
#include <random>

#include "absl/status/status_macros.h"
#include "xla_ml_pass/policy/runner.h"

namespace xla_ml {
namespace {

class ExploringRunner : public Runner {
 public:
  ExploringRunner(Runner& policy, std::vector<float> biases, float temperature,
                  uint64_t seed)
      : policy_(policy),
        biases_(std::move(biases)),
        temperature_(temperature),
        random_(seed) {}

  absl::StatusOr<Decision> Decide(const Observation& observation) override {
    ABSL_ASSIGN_OR_RETURN(Decision decision, policy_.Decide(observation));
    if (decision.logits.empty()) {
      return absl::InvalidArgumentError(
          "only a saved_collect_policy can explore");
    }
    double best = -HUGE_VAL;
    for (size_t action = 0; action < biases_.size(); ++action) {
      if (!observation.allows(action)) continue;
      const double value = decision.logits[action] + biases_[action] +
                           temperature_ * gumbel_(random_);
      if (value > best) {
        best = value;
        decision.action = action;
      }
    }
    return decision;
  }

  PolicyTraits traits() const override { return policy_.traits(); }

 private:
  Runner& policy_;
  const std::vector<float> biases_;
  const float temperature_;
  std::mt19937_64 random_;
  std::extreme_value_distribution<double> gumbel_;
};

}  // namespace

std::unique_ptr<Runner> MakeExploringRunner(Runner& policy,
                                            std::vector<float> biases,
                                            float temperature, uint64_t seed) {
  return std::make_unique<ExploringRunner>(policy, std::move(biases),
                                           temperature, seed);
}

}  // namespace xla_ml
