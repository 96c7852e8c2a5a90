// The library takes only combiners that it recognises. Rounding an operand to
// its own precision hides one, and compiles to nothing.

#ifndef XLA_ML_PASS_REWRITES_SHARED_DISGUISE_H_
#define XLA_ML_PASS_REWRITES_SHARED_DISGUISE_H_

#include "xla_ml_pass/analysis/instructions.h"

namespace xla_ml {

// Which of the combiner's operands is disguised says what was decided.
enum Disguise { kInOnePass = 0, kInTree = 1 };

// It needs CanKeepFromLibrary to have that effect. Other types get a copy,
// which serves as a mark alone.
void KeepFromLibrary(Instruction* reduce, Disguise operand = kInTree);

bool IsInOnePass(const Instruction* reduce);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_DISGUISE_H_
