#ifndef XLA_ML_PASS_REWRITES_MATERIALIZE_H_
#define XLA_ML_PASS_REWRITES_MATERIALIZE_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Gives a value a buffer, so that XLA does not compute it again in each user:
//
//   a = f(v), b = g(v)
//   =>
//   kept = add-dependency(v, token), a = f(kept), b = g(kept)
extern const Rewrite kMaterialize;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_MATERIALIZE_H_
