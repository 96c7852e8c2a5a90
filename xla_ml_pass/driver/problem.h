#ifndef XLA_ML_PASS_DRIVER_PROBLEM_H_
#define XLA_ML_PASS_DRIVER_PROBLEM_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "xla_ml_pass/actions/action.h"
#include "xla_ml_pass/policy/schema.h"

namespace xla_ml {

using Lowering = absl::StatusOr<std::unique_ptr<xla::HloModule>> (*)(
    std::unique_ptr<xla::HloModule>);

struct Machine {
  int vector_bits;
  // Of one core's second level, and of the last level. 0 if unknown.
  int64_t core_cache_bytes;
  int64_t shared_cache_bytes;
};

// The decision problem on one back end: its actions, and what a policy sees.
// The driver knows no more of the target than this.
struct Problem {
  Problem(ActionTable actions, const Machine& machine, Lowering lower);

  ActionTable actions;
  Lowering lower;  // The back end's passes.
  Schema schema;

  // Where each feature lies in an Observation.
  std::vector<size_t> module_feature_offsets;  // In ModuleFeatures()' order.
  std::vector<size_t> site_feature_offsets;    // In SiteFeatureList()' order.
  size_t site_offset;
  size_t threads_offset;
  std::vector<std::pair<size_t, float>> machine_features;  // With their values.
  size_t step_offset;
  size_t actions_taken_offset;
};

// CpuActions() on this machine.
Problem CpuProblem();

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_PROBLEM_H_
