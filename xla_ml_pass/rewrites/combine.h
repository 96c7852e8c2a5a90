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
// Each is proved to give the same bits. But with fewer operations XLA may fuse
// the rest otherwise, and LLVM then other multiplies with their adds.
extern const Rewrite kCombine;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_COMBINE_H_
