#ifndef XLA_ML_PASS_REWRITES_SUM_TAPS_H_
#define XLA_ML_PASS_REWRITES_SUM_TAPS_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Computes the gradient of a depthwise convolution's kernel one tap at a time.
// XLA makes a dense convolution of it, between all pairs of channels, and keeps
// only the diagonal.
//
//   g = convolution(x, d), batch_group_count=channels
//   =>
//   for tap:  g[tap, :] = sum over the batch and the pixels of x[tap:] * d
extern const Rewrite kSumTaps;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SUM_TAPS_H_
