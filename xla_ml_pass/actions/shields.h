#ifndef XLA_ML_PASS_ACTIONS_SHIELDS_H_
#define XLA_ML_PASS_ACTIONS_SHIELDS_H_

#include <vector>

#include "absl/status/statusor.h"

namespace xla {
class HloInstruction;
class HloModule;
}  // namespace xla

namespace xla_ml {

// XLA's simplifier folds log(exp(x)), log(pow(x, y)) and sqrt(x * x), which
// loses their infinities and NaN. Where a loop or a move of data keeps such a
// pair apart, stock XLA is right, and a rewrite of ours could bring it
// together. This puts an identity that costs nothing between the two, and
// returns those that it added.
absl::StatusOr<std::vector<xla::HloInstruction*>> ShieldInverses(
    xla::HloModule& module);

// Undoes that, on a module that has not changed since.
absl::Status RemoveShields(const std::vector<xla::HloInstruction*>& shields);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ACTIONS_SHIELDS_H_
