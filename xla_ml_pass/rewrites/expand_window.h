#ifndef XLA_ML_PASS_REWRITES_EXPAND_WINDOW_H_
#define XLA_ML_PASS_REWRITES_EXPAND_WINDOW_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Computes a pooling, or the gradient of one whose windows tile its input, as
// arithmetic on strided slices, which fuses and vectorises:
//
//   y = reduce-window(x), window={size=2 stride=2}, to_apply=maximum
//   =>
//   y = maximum(x[0::2], x[1::2])
extern const Rewrite kExpandWindow;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_EXPAND_WINDOW_H_
