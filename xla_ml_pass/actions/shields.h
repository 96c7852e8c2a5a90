#ifndef XLA_ML_PASS_ACTIONS_SHIELDS_H_
#define XLA_ML_PASS_ACTIONS_SHIELDS_H_

#include <vector>

#include "absl/status/statusor.h"

namespace xla {
class HloInstruction;
class HloModule;
}  // namespace xla

namespace xla_ml {

// XLA has faults that need two operations side by side. Stock XLA escapes them
// where a loop or a move of data keeps the two apart, and a rewrite of ours
// could bring them together. These keep them apart for good.

// Before a rewrite. The simplifier folds log(exp(x)), log(pow(x, y)) and
// sqrt(x * x), which loses infinities and NaN, and a dynamic-slice of another,
// which it clamps wrongly. Returns the identities that it put in.
absl::StatusOr<std::vector<xla::HloInstruction*>> ShieldFolds(
    xla::HloModule& module);

// Undoes that, on a module that has not changed since.
absl::Status RemoveShields(const std::vector<xla::HloInstruction*>& shields);

// After a rewrite. Beside a reshape, XLA can fuse what reads an array into the
// kernel that updates it in place, and so read what it has just written. This
// gives such an update a buffer of its own.
absl::Status ShieldUpdates(xla::HloModule& module);

// `x`, in a form that XLA cannot tell is `x`. It fuses with what computes that.
xla::HloInstruction* Opaque(xla::HloInstruction* x);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ACTIONS_SHIELDS_H_
