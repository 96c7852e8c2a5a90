#ifndef XLA_ML_PASS_REWRITES_BLOCK_H_
#define XLA_ML_PASS_REWRITES_BLOCK_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Computes the reductions of large temporaries a block of rows at a time, so
// that an all-pairs kernel needs memory for a block and not for N x N:
//
//   y = reduce(f32[n,n] f(x)), dimensions={1}
//   =>
//   while (i < n / b) { y[block i] = reduce(f32[b,n] f(x)), dimensions={1} }
extern const Rewrite kBlock;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_BLOCK_H_
