#ifndef XLA_ML_PASS_REWRITES_GENERATE_REDUCE_H_
#define XLA_ML_PASS_REWRITES_GENERATE_REDUCE_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Leaves a reduction to XLA's own tree of kernels, by a combiner that the
// library does not recognise:
//
//   combiner(a, b) = a + b
//   =>
//   combiner(a, b) = a + reduce-precision(b)
extern const Rewrite kGenerateReduce;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_GENERATE_REDUCE_H_
