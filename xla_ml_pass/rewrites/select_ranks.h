#ifndef XLA_ML_PASS_REWRITES_SELECT_RANKS_H_
#define XLA_ML_PASS_REWRITES_SELECT_RANKS_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Finds the few elements that a program reads of a sorted array without sorting
// it, as for a median or a quantile. It counts the keys by their leading digit,
// keeps those with the digit of the wanted rank, and goes on with the next
// digit. Among equal keys it does the same with their places, as a stable sort
// would order them.
//
//   m = sort(x)[n / 2]
//   =>
//   m = x[place of rank n / 2]
extern const Rewrite kSelectRanks;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SELECT_RANKS_H_
