#ifndef XLA_ML_PASS_REWRITES_SPLIT_BATCH_H_
#define XLA_ML_PASS_REWRITES_SPLIT_BATCH_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Runs a computation on a few parts of its batch in turn, and adds up what sums
// over the batch, such as a network's gradients. Its temporaries shrink to
// match.
//
//   g = sum over the batch of f(f32[n,m] x)
//   =>
//   while (i < 8) { g += sum over the batch of f(f32[n/8,m] x[part i]) }
extern const Rewrite kSplitBatch;

// How many parts it makes of the batch at one of its sites.
int64_t MostParts(const Site& site);

// Makes a number of parts that divides that one.
absl::Status RunInParts(const Site& site, int64_t parts);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SPLIT_BATCH_H_
