#ifndef XLA_ML_PASS_DRIVER_STEERED_RUNNER_H_
#define XLA_ML_PASS_DRIVER_STEERED_RUNNER_H_

#include <string>
#include <vector>

#include "xla_ml_pass/driver/problem.h"
#include "xla_ml_pass/policy/runner.h"

namespace xla_ml {

// A policy, overruled at some sites. It still makes every other decision, so a
// search can change one without knowing which sites that opens up. Masks hold.
class SteeredRunner : public Runner {
 public:
  struct Asked {
    int number;
    std::vector<std::string> choices;
    double time_share, memory_share;
  };

  // Each step is an action at one site, or at all; the former counts first.
  // `problem` and `policy` must outlive it.
  SteeredRunner(const Problem& problem, Runner& policy,
                std::vector<Step> preferred, std::vector<Step> avoided)
      : problem_(problem),
        policy_(policy),
        preferred_(std::move(preferred)),
        avoided_(std::move(avoided)) {}

  absl::StatusOr<Decision> Decide(const Observation& observation) override;

  PolicyTraits traits() const override { return policy_.traits(); }

  const std::vector<Asked>& sites() const { return sites_; }

 private:
  const Problem& problem_;
  Runner& policy_;
  const std::vector<Step> preferred_;
  const std::vector<Step> avoided_;
  std::vector<Asked> sites_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_STEERED_RUNNER_H_
