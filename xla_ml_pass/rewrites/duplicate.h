#ifndef XLA_ML_PASS_REWRITES_DUPLICATE_H_
#define XLA_ML_PASS_REWRITES_DUPLICATE_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// XLA keeps a costly value with several users in a buffer. This computes it
// again for each of them, from the smaller arrays that it comes from:
//
//   v = exp(pairs(x)), a = f(v), b = g(v)
//   =>
//   a = f(exp(pairs(x))), b = g(exp(pairs(kept(x))))
extern const Rewrite kDuplicate;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_DUPLICATE_H_
