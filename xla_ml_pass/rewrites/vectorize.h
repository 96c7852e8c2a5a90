#ifndef XLA_ML_PASS_REWRITES_VECTORIZE_H_
#define XLA_ML_PASS_REWRITES_VECTORIZE_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Computes a function by polynomials, where XLA would call the C library for
// each element. The result is within 1.5 units in the last place for every
// argument.
//
//   y = sine(f32[n] x)
//   =>
//   r = x / 2 pi, in f64, less the nearest half turn
//   y = r * (c0 + r^2 * (c1 + ...)), with the sign of that half turn
//
// It has sin, cos, tan and atan2 of f32, exp of c64, and log and
// log1p of f64.
extern const Rewrite kVectorize;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_VECTORIZE_H_
