#ifndef XLA_ML_PASS_REWRITES_RUN_AGAIN_H_
#define XLA_ML_PASS_REWRITES_RUN_AGAIN_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Repeats a kernel for the users after its longest idle stretch, so that its
// buffer is free until then:
//
//   a = f(), b = g(a), ..., c = h(a)
//   =>
//   a = f(), b = g(a), ..., again = f(), c = h(again)
extern const Rewrite kRunAgain;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_RUN_AGAIN_H_
