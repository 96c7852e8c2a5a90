#ifndef XLA_ML_PASS_REWRITES_LOOP_CONVOLUTION_H_
#define XLA_ML_PASS_REWRITES_LOOP_CONVOLUTION_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Computes a convolution with a large kernel in a loop over its taps. Each trip
// is a sum of shifted inputs, as `expand-convolution` makes. XLA's libraries
// are slow with few channels, and have no code for f64.
//
//   y = convolution(f32[n] x, f32[320] w)
//   =>
//   for t in 0, 32, ...:  y += x[t:] * w[t] + ... + x[t+31:] * w[t+31]
extern const Rewrite kLoopConvolution;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_LOOP_CONVOLUTION_H_
