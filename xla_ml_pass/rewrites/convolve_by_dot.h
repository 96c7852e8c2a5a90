#ifndef XLA_ML_PASS_REWRITES_CONVOLVE_BY_DOT_H_
#define XLA_ML_PASS_REWRITES_CONVOLVE_BY_DOT_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Multiplies each input pixel by the whole kernel in one dot, and adds the
// products where they land. A transposed convolution then multiplies no zeros,
// and one of 1x1 is the dot alone.
//
//   y = convolution(f32[n,c] x, f32[k,c,o] w), lhs_dilate=s
//   =>
//   z = dot(x, w);  y[i * s + j] += z[i, j]
extern const Rewrite kConvolveByDot;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_CONVOLVE_BY_DOT_H_
