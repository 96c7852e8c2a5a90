#ifndef XLA_ML_PASS_REWRITES_SWAP_DOT_H_
#define XLA_ML_PASS_REWRITES_SWAP_DOT_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// XLA fuses a transpose into a matrix-vector product, and then walks the matrix
// against its layout. This multiplies from the other side instead:
//
//   y = dot(transpose(a), v)
//   =>
//   y = dot(v, a)
extern const Rewrite kSwapDot;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SWAP_DOT_H_
