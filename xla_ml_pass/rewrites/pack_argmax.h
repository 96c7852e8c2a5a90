#ifndef XLA_ML_PASS_REWRITES_PACK_ARGMAX_H_
#define XLA_ML_PASS_REWRITES_PACK_ARGMAX_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// A reduction of pairs is not vectorised. This finds an argmax or an argmin as
// the least of integers that hold the key and then the place:
//
//   (_, i) = reduce(x, iota), to_apply=first_of_the_largest
//   =>
//   i = minimum(~key(x) << 32 | iota) & 0x7fffffff
extern const Rewrite kPackArgmax;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_PACK_ARGMAX_H_
