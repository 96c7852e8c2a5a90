#ifndef XLA_ML_PASS_REWRITES_RUN_LATE_H_
#define XLA_ML_PASS_REWRITES_RUN_LATE_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Runs a kernel just before its result is needed, so that its buffer is free
// until then:
//
//   a = f(), b = g(), c = h(a)
//   =>
//   b = g(), a = f(), c = h(a)
extern const Rewrite kRunLate;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_RUN_LATE_H_
