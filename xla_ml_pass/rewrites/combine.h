#ifndef XLA_ML_PASS_REWRITES_COMBINE_H_
#define XLA_ML_PASS_REWRITES_COMBINE_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Applies the learned rules in compiler_opt_configs/rules/, such as this one,
// where i is a loop's counter:
//
//   j = select(i < 0, i + n, i)
//   =>
//   j = i
//
// Each is proved to give the same bits. But XLA may group the operations that
// are left into other kernels, which changes the multiplies that LLVM fuses
// with an add.
extern const Rewrite kCombine;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_COMBINE_H_
