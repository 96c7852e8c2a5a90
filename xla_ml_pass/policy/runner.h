#ifndef XLA_ML_PASS_POLICY_RUNNER_H_
#define XLA_ML_PASS_POLICY_RUNNER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xla_ml_pass/policy/schema.h"
#include "xla_ml_pass/support/objective.h"

namespace xla_ml {

struct Decision {
  int action = 0;  // An index into the Schema's actions.
  // What a sampling policy drew it from, in the Schema's order; else empty.
  std::vector<float> logits;
};

// What a policy says of itself.
struct PolicyTraits {
  // The most threads that it was measured with in training; 0 if it does not
  // say.
  int trained_threads = 0;
  // It is asked about each site, instead of about the whole module.
  bool decides_sites = false;
  // It is then asked about the order of kernels too.
  bool orders_kernels = false;
};

// A source of decisions. It is bound to one Schema, and is not thread-safe.
class Runner {
 public:
  virtual ~Runner() = default;

  // Restarts a sampling policy's random numbers.
  virtual void Seed(uint64_t) {}

  virtual absl::StatusOr<Decision> Decide(const Observation& observation) = 0;

  virtual PolicyTraits traits() const { return {}; }

  // Whether it can be asked about the same module once more.
  virtual bool can_decide_again() const { return true; }
};

using RunnerOr = absl::StatusOr<std::unique_ptr<Runner>>;

// Gives the policy that is embedded for an objective.
using RunnerFactory = RunnerOr (*)(const Schema&, Objective);

// Development mode: loads the SavedModel in `folder`. A model that gives logits
// (a saved_collect_policy) is sampled, repeatably for one `seed`.
RunnerOr MakeSavedModelRunner(const Schema& schema, const std::string& folder,
                              uint64_t seed);

// Asks a host process over MLGO's two pipes, `base`.in and `base`.out. Blocks
// until the host opens them.
RunnerOr MakeInteractiveRunner(const Schema& schema, const std::string& base);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_POLICY_RUNNER_H_
