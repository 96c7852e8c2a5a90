#ifndef XLA_ML_PASS_REWRITES_ONE_KERNEL_H_
#define XLA_ML_PASS_REWRITES_ONE_KERNEL_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Has XLA compile a loop of any size into one kernel, as it does small ones, so
// that a trip launches nothing. Its scatters become loops, and its reductions
// and dots leave the library.
//
//   y = while(x)
//   =>
//   y = call(x), to_apply={while}, xla_cpu_small_call="true"
extern const Rewrite kOneKernel;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_ONE_KERNEL_H_
