#ifndef XLA_ML_PASS_REWRITES_UNROLL_H_
#define XLA_ML_PASS_REWRITES_UNROLL_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Writes the trips of a short loop out, so that they fuse. Most such loops are
// the rounds of JAX's random generator.
//
//   y = while(x), 3 trips of body
//   =>
//   y = body(body(body(x)))
extern const Rewrite kUnroll;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_UNROLL_H_
