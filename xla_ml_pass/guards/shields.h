#ifndef XLA_ML_PASS_GUARDS_SHIELDS_H_
#define XLA_ML_PASS_GUARDS_SHIELDS_H_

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

// Before a rewrite. The simplifier folds a dynamic-slice of another, and clamps
// it wrongly. The constant folder gets two operations wrong. Returns the
// identities that it put in.
absl::StatusOr<std::vector<xla::HloInstruction*>> ShieldMisfolds(
    xla::HloModule& module);

// Undoes that, on a module that has not changed since.
absl::Status RemoveShields(const std::vector<xla::HloInstruction*>& shields);

// After a rewrite. Beside a reshape, XLA can fuse what reads an array into the
// kernel that updates it in place, and so read what it has just written. This
// gives such an update, or such an index, a buffer of its own.
absl::Status ShieldUpdates(xla::HloModule& module);

// After a rewrite. Some versions of XLA crash when they fold a division of
// integers by 0, and unrolling makes constants of a loop's counter. This hides
// each divisor that might turn out to be such a constant, and its dividend.
absl::Status ShieldDivisors(xla::HloModule& module);

// XLA's library reads wrong elements under a negative low padding, where its
// own loops do not, and a plan can move a convolution from one to the other.
// This crops the input with a slice instead.
absl::Status CropConvolutions(xla::HloModule& module);

// After all rewrites at sites. XLA lets a kernel write over an operand that it
// reads elementwise, even while it reads the same buffer in another order
// through an add-dependency. This gives each barrier a buffer that no other
// name reaches.
absl::Status SealBarriers(xla::HloModule& module);

// `x`, in a form that XLA cannot tell is `x`. It fuses with what computes that.
// It is a select that never takes its other side: `decoy`, or else zeros.
xla::HloInstruction* Opaque(xla::HloInstruction* x,
                            xla::HloInstruction* decoy = nullptr);

// Floats, rounded to the precision that they have. That compiles to nothing,
// but neither the simplifier nor the library sees through it.
xla::HloInstruction* Rounded(xla::HloInstruction* x);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_GUARDS_SHIELDS_H_
