#ifndef XLA_ML_PASS_REWRITES_BLOCK_LANES_H_
#define XLA_ML_PASS_REWRITES_BLOCK_LANES_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Runs all the trips of a loop on one block of its lanes before it starts the
// next, so that the arrays stay in the cache.
//
//   for step:  x[:] = f(x[:])
//   =>
//   for block:  for step:  x[block] = f(x[block])
extern const Rewrite kBlockLanes;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_BLOCK_LANES_H_
