// A rough estimate of where a module's time and temporaries go, from how XLA
// tends to fuse. It is good only for comparing parts of one program.

#ifndef XLA_ML_PASS_ANALYSIS_ESTIMATE_H_
#define XLA_ML_PASS_ANALYSIS_ESTIMATE_H_

#include "xla_ml_pass/analysis/embeddings.h"
#include "xla_ml_pass/analysis/instructions.h"

namespace xla_ml {

// An instruction's part in one run of the program.
struct Weight {
  double runs = 0;
  // How often fusion has each element computed.
  double evaluations = 1;
  // The same, but for what LLVM hoists out of a loop over the last axis.
  double executions = 1;
  // In how many places of one kernel's code.
  double copies = 1;
  bool is_kernel = false;
  double nanos = 0;            // Of one run, with all its executions.
  double bytes = 0;            // Of the array that it computes, if any.
  double temporary_bytes = 0;  // The same, if that is likely to be a temporary.
  double total() const { return runs * nanos; }
};

// One run of a computation, without those that it calls.
struct Trip {
  double nanos = 0;
  double kernels = 0;
  double bytes = 0;  // That its kernels write.
  bool fits_in_kernel = true;
};

class Weights {
 public:
  explicit Weights(const xla::HloModule& module);

  // An instruction that was added since weighs nothing.
  const Weight& operator[](const Instruction* x) const {
    static const Weight none;
    const auto found = weights_.find(x);
    return found == weights_.end() ? none : found->second;
  }
  const Trip& TripOf(const xla::HloComputation* computation) const {
    return trips_.at(computation);
  }

  // The mean of their vectors, each by how often it computes an element.
  Embedding Embed(const Instructions& region) const;

  double total = 1;
  double products = 0;  // The part of that in dots and convolutions.
  double largest_bytes = 1;
  double temporary_bytes = 1;
  double largest_temporary_bytes = 1;

 private:
  void Weigh(const Instruction* x);

  absl::flat_hash_map<const Instruction*, Weight> weights_;
  absl::flat_hash_map<const xla::HloComputation*, Trip> trips_;
  Embeddings embeddings_;
};

// The array that an instruction walks over.
const Instruction* Walked(const Instruction* x);

// The last axis that is longer than 1; -1 if there is none.
int64_t MinorAxis(const Instruction* x);
double Trailing(const Instruction* x);

// How many products a dot takes side by side; 0 for anything else.
double DotBatch(const Instruction* x);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_ESTIMATE_H_
