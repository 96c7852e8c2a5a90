// Changes to a module, under the guards that keep its values what they were.

#ifndef XLA_ML_PASS_DRIVER_SHIELDED_H_
#define XLA_ML_PASS_DRIVER_SHIELDED_H_

#include <memory>

#include "absl/status/statusor.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/actions/action.h"
#include "xla_ml_pass/guards/value_guard.h"

namespace xla_ml {

// Runs an action's passes. Returns whether they changed the module.
absl::StatusOr<bool> RunShielded(const Action& action, xla::HloModule& module);

// A copy of a module in the form that XLA's passes will give it, for our own
// rewrites to act on. Making it changes the module, and the empty plan must
// not.
class Draft {
 public:
  static absl::StatusOr<Draft> Of(const xla::HloModule& module);

  xla::HloModule& module() const { return *module_; }

  // After the rewrites of one kind of site.
  absl::Status CleanUp(bool simplifies);

  // Gives the original what was made of the draft.
  absl::Status CopyInto(xla::HloModule& original);

 private:
  std::unique_ptr<xla::HloModule> module_;
  std::unique_ptr<ValueGuard> values_;
};

// Gives `module` the computations of `other`, and keeps its own signature.
absl::Status AdoptComputations(xla::HloModule& module, xla::HloModule& other);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_SHIELDED_H_
