#ifndef XLA_ML_PASS_REWRITES_STOP_LANES_H_
#define XLA_ML_PASS_REWRITES_STOP_LANES_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Runs a vmapped while loop on one block of its lanes at a time, so that a
// block ends with its own slowest lane and not with the slowest of all.
//
//   while any(p(x)):  x = select(p(x), f(x), x)
//   =>
//   for block:  while any(p(x[block])):  ...
extern const Rewrite kStopLanes;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_STOP_LANES_H_
