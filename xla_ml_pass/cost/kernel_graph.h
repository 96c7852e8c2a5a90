#ifndef XLA_ML_PASS_COST_KERNEL_GRAPH_H_
#define XLA_ML_PASS_COST_KERNEL_GRAPH_H_

#include <cstdint>
#include <string>
#include <vector>

#include "xla_ml_pass/support/json.h"

namespace xla {
class HloModule;
}

namespace xla_ml {

// A lowered module as a cost model reads it: a node for each kernel, loop and
// branch, and an edge for each buffer that one hands to another.
struct KernelGraph {
  // Takes time linear in the module.
  static KernelGraph Of(const xla::HloModule& lowered);

  // Cost models bind to these, so a released name keeps its meaning.
  static const std::vector<std::string>& FeatureNames();

  // Each array as base64 of its bytes.
  Json::Value ToJson() const;

  // These have a row for each node. No feature is negative.
  std::vector<float> features;
  std::vector<float> amounts;  // Over all its runs, as Amount orders them.
  // A producer, then its consumer. A loop consumes what its body returns.
  std::vector<int32_t> edges;
};

// The seconds that XLA's own HloCostAnalysis gives a lowered module, on a
// nominal core. It counts each loop's body once.
absl::StatusOr<double> AnalyticalSeconds(const xla::HloModule& lowered);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_COST_KERNEL_GRAPH_H_
