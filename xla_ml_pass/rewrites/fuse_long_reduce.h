#ifndef XLA_ML_PASS_REWRITES_FUSE_LONG_REDUCE_H_
#define XLA_ML_PASS_REWRITES_FUSE_LONG_REDUCE_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Reduces many terms in two steps. The first is fused with the input and takes
// a row at a time, so the terms need no buffer, all threads work, and no sum is
// long.
//
//   s = reduce(f32[1000000] cosine(x))
//   =>
//   s = reduce(f32[1000] reduce(cosine(f32[1000,1000] x)))
extern const Rewrite kFuseLongReduce;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_FUSE_LONG_REDUCE_H_
