#ifndef XLA_ML_PASS_REWRITES_EXPAND_DOT_H_
#define XLA_ML_PASS_REWRITES_EXPAND_DOT_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Writes a dot with short sums as plain arithmetic, which fuses with its
// neighbours and calls no library:
//
//   c = dot(f32[n,2] a, f32[2,m] b)
//   =>
//   c = a[:,0] * b[0,:] + a[:,1] * b[1,:]
extern const Rewrite kExpandDot;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_EXPAND_DOT_H_
