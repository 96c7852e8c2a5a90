#ifndef XLA_ML_PASS_REWRITES_TRANSPOSE_NARROW_H_
#define XLA_ML_PASS_REWRITES_TRANSPOSE_NARROW_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// XLA vectorises along the last axis alone. This moves a long axis behind the
// short ones that follow it, in the state of loops too, and writes their small
// dots as sums. A batch of small matrices is then vectorised along the batch:
//
//   y = f(f32[n,3,3] x)
//   =>
//   y = transpose(f(f32[3,3,n] transpose(x)))
extern const Rewrite kTransposeNarrow;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_TRANSPOSE_NARROW_H_
