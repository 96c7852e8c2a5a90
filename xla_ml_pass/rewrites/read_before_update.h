#ifndef XLA_ML_PASS_REWRITES_READ_BEFORE_UPDATE_H_
#define XLA_ML_PASS_REWRITES_READ_BEFORE_UPDATE_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// A loop may read part of an array that it then updates. Fused into the update
// or into a later kernel, the read needs the old array, which XLA then copies
// whole on every trip. This finishes the read first:
//
//   a = dynamic-update-slice(a, f(dynamic-slice(a, j)), i)
//   =>
//   a = dynamic-update-slice(a, f(kept(dynamic-slice(a, j))), i)
extern const Rewrite kReadBeforeUpdate;

// Whether it is such a read.
bool ReadsUpdatedArray(const xla::HloInstruction* x);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_READ_BEFORE_UPDATE_H_
