#ifndef XLA_ML_PASS_REWRITES_HOIST_DOTS_H_
#define XLA_ML_PASS_REWRITES_HOIST_DOTS_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Moves products that do not depend on a loop's recurrence out of it, where
// each is one large dot and not many small ones.
//
//   for t:  h = f(h, xs[t] w);  ys[t] = h v;  g += h' d
//   =>
//   zs = xs w
//   for t:  h = f(h, zs[t]);  hs[t] = h;  ds[t] = d
//   ys = hs v;  g += hs' ds
//
// Weights that a dot inside reads transposed are transposed once, before the
// loop.
extern const Rewrite kHoistDots;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_HOIST_DOTS_H_
