#ifndef XLA_ML_PASS_REWRITES_REORDER_CONVOLUTION_H_
#define XLA_ML_PASS_REWRITES_REORDER_CONVOLUTION_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Gives a convolution inside a loop or a branch the order of axes that XLA's
// libraries need. XLA does so only outside them, and runs any other as plain
// loops. It does that too with one that reads its kernel backwards, as the
// gradient of a transposed convolution does, so this reverses the kernel.
//
//   y = convolution(x, w), dim_labels=bf01_oi01->bf01
//   =>
//   y = transpose(convolution(transpose(x), transpose(w))),
//       dim_labels=b01f_01io->b01f
extern const Rewrite kReorderConvolution;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_REORDER_CONVOLUTION_H_
