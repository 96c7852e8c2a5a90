#ifndef XLA_ML_PASS_REWRITES_BLOCK_SCATTER_H_
#define XLA_ML_PASS_REWRITES_BLOCK_SCATTER_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Computes a scatter's indices and updates a block at a time, so that they stay
// in the cache and need no buffer of their full size. Segment sums and
// histograms are such scatters.
//
//   y = scatter(y, receivers, x[senders] * w), to_apply=add
//   =>
//   for block:  y = scatter(y, receivers[block], x[senders[block]] * w[block])
extern const Rewrite kBlockScatter;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_BLOCK_SCATTER_H_
