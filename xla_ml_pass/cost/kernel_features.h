#ifndef XLA_ML_PASS_COST_KERNEL_FEATURES_H_
#define XLA_ML_PASS_COST_KERNEL_FEATURES_H_

#include <functional>
#include <string>
#include <vector>

#include "xla_ml_pass/cost/kernel_work.h"

namespace xla_ml {

// A computation that runs as a sequence of kernels. Sums are of one run, and
// times are rough.
struct Scope {
  double runs = 0;
  int caller = -1;  // The node of its loop, branch or call.
  // It is compiled into its caller's kernel.
  bool is_one_kernel = false;
  double kernels = 0;
  double bytes = 0;  // That they write.
  double largest_kernel_bytes = 0;
  double nanos = 0;
  double path_nanos = 0;  // Of its longest chain of kernels.
};

// A kernel, a loop, a branch or a call.
struct Node {
  double PathNanos() const { return nanos_before + nanos + nanos_after; }

  const xla::HloInstruction* instruction;
  const Scope* scope;
  KernelWork work = {};
  double partitions = 1;
  double nanos = 0;
  // Of the longest chains that lead to it, and from it.
  double nanos_before = 0;
  double nanos_after = 0;
};

struct KernelFeature {
  std::string name;
  std::string help;
  std::function<double(const Node&)> compute;
};

const std::vector<KernelFeature>& KernelFeatures();

}  // namespace xla_ml

#endif  // XLA_ML_PASS_COST_KERNEL_FEATURES_H_
