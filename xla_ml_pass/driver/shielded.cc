#include "xla_ml_pass/driver/shielded.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_clone_context.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/service/hlo_verifier.h"
#include "xla_ml_pass/analysis/simplify.h"
#include "xla_ml_pass/guards/library.h"
#include "xla_ml_pass/guards/matched_terms.h"
#include "xla_ml_pass/guards/narrow_floats.h"
#include "xla_ml_pass/guards/shields.h"

namespace xla_ml {
namespace {

absl::Status ShieldAll(ValueGuard& values, xla::HloModule& module) {
  ABSL_RETURN_IF_ERROR(values.Shield());
  ABSL_RETURN_IF_ERROR(ShieldUpdates(module));
  ABSL_RETURN_IF_ERROR(CropConvolutions(module));
  return ShieldDivisors(module);
}

// Widening changes a module, so it waits until the action is known to as well.
absl::StatusOr<bool> IsWorthWidening(const Action& action,
                                     const xla::HloModule& module) {
  const std::unique_ptr<xla::HloModule> trial = module.Clone("");
  ABSL_RETURN_IF_ERROR(WidenEmulatedFloats(*trial));
  ABSL_RETURN_IF_ERROR(Foresee(*trial));
  // XLA's passes cannot be kept out of one.
  if (HasRoundingCall(*trial)) return false;
  return RunPasses(action.name, action.passes, *module.Clone(""));
}

}  // namespace

absl::StatusOr<bool> RunShielded(const Action& action, xla::HloModule& module) {
  const bool widens = HasEmulatedFloats(module);
  if (widens) {
    ABSL_ASSIGN_OR_RETURN(const bool is_worth, IsWorthWidening(action, module));
    if (!is_worth) return false;
    ABSL_RETURN_IF_ERROR(WidenEmulatedFloats(module));
  }
  ValueGuard values(module);
  ABSL_ASSIGN_OR_RETURN(const auto shields, ShieldMisfolds(module));
  ABSL_ASSIGN_OR_RETURN(const bool changed,
                        RunPasses(action.name, action.passes, module));
  if (!changed && !widens) {
    values.Release();
    ABSL_RETURN_IF_ERROR(RemoveShields(shields));
    return false;
  }
  ABSL_RETURN_IF_ERROR(ShieldAll(values, module));
  return true;
}

absl::StatusOr<Draft> Draft::Of(const xla::HloModule& module) {
  Draft draft;
  draft.module_ = module.Clone("");
  xla::HloModule& copy = *draft.module_;
  ABSL_RETURN_IF_ERROR(Inline(copy));
  ABSL_RETURN_IF_ERROR(WidenEmulatedFloats(copy));
  draft.values_ = std::make_unique<ValueGuard>(copy);
  // Until a rewrite, stock XLA would drop each of these additions too.
  ABSL_RETURN_IF_ERROR(Simplify(copy, /*drops_zeros=*/true));
  ABSL_RETURN_IF_ERROR(FreezeRoundingCalls(copy));
  ABSL_RETURN_IF_ERROR(ShieldMisfolds(copy).status());
  return draft;
}

absl::Status Draft::CleanUp(bool simplifies) {
  ABSL_RETURN_IF_ERROR(Tidy(*module_));
  if (simplifies)
    ABSL_RETURN_IF_ERROR(Simplify(*module_, /*drops_zeros=*/false));
  return BufferMatchedTerms(*module_);
}

absl::Status Draft::CopyInto(xla::HloModule& original) {
  ABSL_RETURN_IF_ERROR(SealBarriers(*module_));
  ABSL_RETURN_IF_ERROR(ThawRoundingCalls(*module_));
  ABSL_RETURN_IF_ERROR(ShieldAll(*values_, *module_));
  return AdoptComputations(original, *module_);
}

absl::Status AdoptComputations(xla::HloModule& module, xla::HloModule& other) {
  const xla::ComputationLayout layout = module.entry_computation_layout();
  const xla::HloInputOutputAliasConfig aliases =
      module.input_output_alias_config();
  const xla::HloBufferDonorConfig donors = module.buffer_donor_config();
  xla::HloCloneContext context(&module);
  module.ReplaceEntryComputation(
      module.DeepCloneComputation(other.entry_computation(), &context));
  module.set_stack_frames(other.stack_frames());
  *module.mutable_entry_computation_layout() = layout;
  module.input_output_alias_config() = aliases;
  module.buffer_donor_config() = donors;
  ABSL_RETURN_IF_ERROR(module.RemoveUnusedComputations());
  return xla::HloVerifier(/*layout_sensitive=*/false,
                          /*allow_mixed_precision=*/true)
      .Run(&module)
      .status();
}

}  // namespace xla_ml
