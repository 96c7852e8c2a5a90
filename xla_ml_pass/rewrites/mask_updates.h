#ifndef XLA_ML_PASS_REWRITES_MASK_UPDATES_H_
#define XLA_ML_PASS_REWRITES_MASK_UPDATES_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Drops a scatter's updates in the lanes where a select would undo them. Under
// jax.vmap, a while loop or a cond selects between all of the old array and all
// of the new one, however little was written.
//
//   y = select(broadcast(p), scatter(x, places, values), x)
//   =>
//   y = scatter(x, select(broadcast(p), places, out of range), values)
//
// All such selects of one computation are one site.
extern const Rewrite kMaskUpdates;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_MASK_UPDATES_H_
