// A reduction in one pass needs XLA's trees turned off for the whole module.

#ifndef XLA_ML_PASS_REWRITES_SHARED_TREES_H_
#define XLA_ML_PASS_REWRITES_SHARED_TREES_H_

#include "xla_ml_pass/analysis/instructions.h"

namespace xla_ml {

inline constexpr char kNoTrees[] = "skip=tree_reduction_rewriter";

bool GetsTree(const Instruction* reduce);

// XLA's trees come after it has widened narrow floats, so ours cannot stand in
// for them.
bool NeedsXlasTrees(const Instruction* x);

// Another version of XLA may keep from its library a sum that ours gives to it,
// and with trees off this one would then run in sequence.
bool IsTooLongWithoutTree(const Instruction* x);

// Gives the other reductions the trees that XLA will not.
absl::Status GrowOtherTrees(xla::HloModule& module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_TREES_H_
