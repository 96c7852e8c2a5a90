#ifndef XLA_ML_PASS_REWRITES_MATERIALIZE_PARTS_H_
#define XLA_ML_PASS_REWRITES_MATERIALIZE_PARTS_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Fused, a concatenation chooses among its parts for each element, and that
// keeps their work from being vectorised. This gives each a buffer:
//
//   concatenate(a, b)
//   =>
//   kept(concatenate(kept(a), kept(b)))
extern const Rewrite kMaterializeParts;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_MATERIALIZE_PARTS_H_
