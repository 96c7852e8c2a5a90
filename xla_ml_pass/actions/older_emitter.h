// XLA has two emitters for elementwise operations. The older one compiles every
// loop that is one kernel, and the kernels of some settings. It computes a few
// operations worse than the newer one, and a plan must not hand it those.

#ifndef XLA_ML_PASS_ACTIONS_OLDER_EMITTER_H_
#define XLA_ML_PASS_ACTIONS_OLDER_EMITTER_H_

#include "xla_ml_pass/actions/census.h"

namespace xla_ml {

bool SuitsOlderEmitter(const xla::HloInstruction* x);

// For a whole module. It assumes that any of its opcodes has any of its types.
bool SuitsOlderEmitter(const Census& census);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ACTIONS_OLDER_EMITTER_H_
