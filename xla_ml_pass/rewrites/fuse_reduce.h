#ifndef XLA_ML_PASS_REWRITES_FUSE_REDUCE_H_
#define XLA_ML_PASS_REWRITES_FUSE_REDUCE_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Computes a reduction in one generated pass, so that its input needs no
// buffer. Its combiner is hidden from the library, and XLA's pass that makes
// trees is skipped. That holds for the whole module, so the other reductions
// get their trees written out.
//
//   combiner(a, b) = a + b
//   =>
//   combiner(a, b) = reduce-precision(a) + b
extern const Rewrite kFuseReduce;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_FUSE_REDUCE_H_
