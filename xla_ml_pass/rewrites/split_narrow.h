#ifndef XLA_ML_PASS_REWRITES_SPLIT_NARROW_H_
#define XLA_ML_PASS_REWRITES_SPLIT_NARROW_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// XLA vectorises along the last axis alone. This splits arrays whose last axis
// is narrow, such as points in space, into one array for each index of it, in
// the state of loops too:
//
//   d = reduce(f32[n,3] p * p), dimensions={1}
//   =>
//   d = x * x + y * y + z * z
extern const Rewrite kSplitNarrow;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SPLIT_NARROW_H_
