#ifndef XLA_ML_PASS_DRIVER_STEERED_RUNNER_H_
#define XLA_ML_PASS_DRIVER_STEERED_RUNNER_H_

#include <set>

#include "xla_ml_pass/driver/problem.h"
#include "xla_ml_pass/runners/runner.h"
#include "xla_ml_pass/support/json.h"

namespace xla_ml {

// A policy, overruled at some sites. It still makes every other decision, so a
// search can change one without knowing which sites that opens up. Masks hold.
class SteeredRunner : public Runner {
 public:
  // Each step is an action at one site, or at all; the former counts first.
  // `problem` and `policy` must outlive it.
  SteeredRunner(const Problem& problem, Runner& policy,
                const std::vector<int>& preferred,
                const std::vector<int>& avoided);

  absl::StatusOr<Decision> Decide(const Observation& observation) override;

  int trained_threads() const override { return policy_.trained_threads(); }
  bool decides_sites() const override { return policy_.decides_sites(); }
  bool orders_kernels() const override { return policy_.orders_kernels(); }

  // Each site that it was asked about: its "number", its "choices", and its
  // "time_share" and "memory_share".
  const Json::Value& sites() const { return sites_; }

 private:
  const Problem& problem_;
  Runner& policy_;
  const std::set<int> preferred_;
  const std::set<int> avoided_;
  Json::Value sites_ = Json::arrayValue;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_STEERED_RUNNER_H_
