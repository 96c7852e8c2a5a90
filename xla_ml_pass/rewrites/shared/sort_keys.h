#ifndef XLA_ML_PASS_REWRITES_SHARED_SORT_KEYS_H_
#define XLA_ML_PASS_REWRITES_SHARED_SORT_KEYS_H_

#include "xla_ml_pass/rewrites/shared/packed_keys.h"

namespace xla_ml {

// Whether it is a stable sort that compares one number of each element.
bool SortsByOneKey(const Instruction* x);

// That number, in the comparator.
const Instruction* ComparedIn(const Instruction* sort);

// Its Key for every element.
Instruction* KeysOf(Instruction* sort);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_SORT_KEYS_H_
