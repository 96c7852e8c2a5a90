// Who computes a reduction under stock XLA: the library, which is YNNPACK, or a
// tree of generated kernels.

#ifndef XLA_ML_PASS_ANALYSIS_REDUCTIONS_H_
#define XLA_ML_PASS_ANALYSIS_REDUCTIONS_H_

#include "xla_ml_pass/analysis/instructions.h"

namespace xla_ml {

// XLA makes a tree of a reduction over a longer axis.
inline constexpr int64_t kTreeWidth = 32;

// The terms that go into one result of a reduce.
int64_t ReducedTerms(const Instruction* reduce);

// Whether it is a reduce or a reduce-window that stock XLA gives to YNNPACK.
bool GoesToLibrary(const Instruction* x);

// Whether its flags leave that on.
bool UsesLibraryForReductions(const xla::HloModule& module);

bool CanKeepFromLibrary(const Instruction* reduce);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_REDUCTIONS_H_
