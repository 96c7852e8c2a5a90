#ifndef XLA_ML_PASS_REWRITES_RUN_EARLY_H_
#define XLA_ML_PASS_REWRITES_RUN_EARLY_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Runs a kernel as soon as its inputs are ready, which may free them:
//
//   a = f(), b = g(), c = h(a)
//   =>
//   a = f(), c = h(a), b = g()
extern const Rewrite kRunEarly;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_RUN_EARLY_H_
