#ifndef XLA_ML_PASS_REWRITES_EXPAND_LINEAR_ALGEBRA_H_
#define XLA_ML_PASS_REWRITES_EXPAND_LINEAR_ALGEBRA_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Writes jaxlib's calls of LAPACK on small real matrices out as arithmetic,
// which can join a kernel and is vectorised along a batch. They are the
// algorithms that LAPACK has for such sizes, with the same pivots and bounds on
// the error.
//
//   x = custom-call(f32[2,2] a, f32[2,n] b),
//   custom_call_target="lapack_strsm_ffi"
//   =>
//   x[0] = b[0] / a[0,0];  x[1] = (b[1] - a[1,0] * x[0]) / a[1,1]
//
// All the calls in a nest of loops are one site, since any that is left would
// keep the loop from being one kernel. So are a factorisation and its solves,
// which then need no transposes between them.
extern const Rewrite kExpandLinearAlgebra;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_EXPAND_LINEAR_ALGEBRA_H_
