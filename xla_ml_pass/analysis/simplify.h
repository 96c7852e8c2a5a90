// Brings a module into the form that XLA's CPU passes will give it, so that the
// sites are those which its fusion and its libraries would meet. None of this
// changes a value, and a pass that the user's flags disable does not run.

#ifndef XLA_ML_PASS_ANALYSIS_SIMPLIFY_H_
#define XLA_ML_PASS_ANALYSIS_SIMPLIFY_H_

#include "absl/status/status.h"

namespace xla {
class HloModule;
}  // namespace xla

namespace xla_ml {

// Drops what a kind's rewrites left unused.
absl::Status Tidy(xla::HloModule& module);

// Inlines every call, and tidies.
absl::Status Inline(xla::HloModule& module);

// Inlines and simplifies. `drops_zeros` is ExactSimplifier's.
absl::Status Simplify(xla::HloModule& module, bool drops_zeros);

// The same for a scratch copy, to show what stock XLA's simplifier will see. It
// goes further, and merges no common subexpressions, which XLA does later.
absl::Status Foresee(xla::HloModule& module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_SIMPLIFY_H_
