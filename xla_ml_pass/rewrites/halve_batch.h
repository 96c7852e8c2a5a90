#ifndef XLA_ML_PASS_REWRITES_HALVE_BATCH_H_
#define XLA_ML_PASS_REWRITES_HALVE_BATCH_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// kSplitBatch with two parts, which saves less memory and costs less time:
//
//   g = sum over the batch of f(f32[n,m] x)
//   =>
//   while (i < 2) { g += sum over the batch of f(f32[n/2,m] x[half i]) }
extern const Rewrite kHalveBatch;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_HALVE_BATCH_H_
