#ifndef XLA_ML_PASS_REWRITES_EXPAND_CONVOLUTION_H_
#define XLA_ML_PASS_REWRITES_EXPAND_CONVOLUTION_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Libraries are slow on a convolution with few channels. This writes it as one
// shifted copy of the input, times one weight, for each place in the kernel:
//
//   y = convolution(x, w), window={size=3}
//   =>
//   y = x[0:n-2] * w[0] + x[1:n-1] * w[1] + x[2:n] * w[2]
extern const Rewrite kExpandConvolution;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_EXPAND_CONVOLUTION_H_
