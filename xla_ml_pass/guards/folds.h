#ifndef XLA_ML_PASS_GUARDS_FOLDS_H_
#define XLA_ML_PASS_GUARDS_FOLDS_H_

#include <bitset>

#include "absl/status/status.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {

// What XLA could fold an instruction with, through one of its operands, so that
// its value changes. There is a bit for each reason.
using Folds = std::bitset<256>;

// Whether FoldsAt can find any.
bool MayFold(const Instruction* x);

// It errs towards too many, to hold for other versions of XLA too.
Folds FoldsAt(const Instruction* x, int64_t operand);

// Those that XLA can follow with another, as in ((x * a) * b) * c.
Folds Chained(Folds folds);

// Stock XLA mostly leaves such a fold alone, since a constant is on the left.
// But jaxlib moves it to the right once a call no longer hides it.
bool IsDoubtful(Folds folds);

// What the operand is made from, past broadcasts.
const Instruction* Partner(const Instruction* x, int64_t operand);

// `x` behind the cheapest identity that XLA does not see through.
Instruction* Hidden(Instruction* x);

// A sum starts at 0, so that terms of -0 give +0. XLA would drop that 0 from a
// sum that is written out. If `x` adds one, this makes it 0 - (-term), which
// XLA keeps and LLVM fuses with a multiply.
absl::Status KeepAddedZero(Instruction* x);

// Hides the operand from XLA's simplifier, behind an identity that is enough to
// prevent `folds`.
absl::Status Prevent(Folds folds, Instruction* x, int64_t operand);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_GUARDS_FOLDS_H_
