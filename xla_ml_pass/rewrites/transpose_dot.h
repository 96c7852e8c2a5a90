#ifndef XLA_ML_PASS_REWRITES_TRANSPOSE_DOT_H_
#define XLA_ML_PASS_REWRITES_TRANSPOSE_DOT_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Transposes the smaller side of a dot that sums down the columns of its left
// side, as the gradient of a layer's weights does. XLA's library takes no such
// dot.
//
//   c = dot(f32[k,m] a, f32[k,n] b), lhs_contracting_dims={0}
//   =>
//   c = transpose(dot(f32[n,k] transpose(b), a))
extern const Rewrite kTransposeDot;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_TRANSPOSE_DOT_H_
