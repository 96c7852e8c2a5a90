#ifndef XLA_ML_PASS_REWRITES_PACK_SORT_H_
#define XLA_ML_PASS_REWRITES_PACK_SORT_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// XLA calls a sort's comparator for every pair, unless it sorts plain integers.
// This sorts integers that hold the key and then the place, and gathers:
//
//   y = sort(x), is_stable=true
//   =>
//   y = x[sort(key(x) << 32 | iota) & 0x7fffffff]
extern const Rewrite kPackSort;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_PACK_SORT_H_
