#ifndef XLA_ML_PASS_REWRITES_FEW_KERNELS_H_
#define XLA_ML_PASS_REWRITES_FEW_KERNELS_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Makes one kernel of each run of small operations, with the loops and branches
// among them, so that only the others are launched on their own. Small matrix
// products are written out, unless there are many, and need no setting.
//
//   a = f(x);  b = g(a);  c = cholesky(b);  d = h(c, a);  x = k(d)
//   =>
//   a, b = call(x), to_apply={f, g}, xla_cpu_small_call="true"
//   c = cholesky(b)
//   x = call(c, a), to_apply={h, k}, xla_cpu_small_call="true"
//
// A loop is a site, and so is all that lies outside the loops.
extern const Rewrite kFewKernels;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_FEW_KERNELS_H_
