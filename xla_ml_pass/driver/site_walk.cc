#include "xla_ml_pass/driver/site_walk.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "xla/hlo/ir/hlo_clone_context.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/service/hlo_verifier.h"
#include "xla_ml_pass/actions/scope.h"
#include "xla_ml_pass/actions/shields.h"
#include "xla_ml_pass/guards/library.h"
#include "xla_ml_pass/guards/matched_terms.h"
#include "xla_ml_pass/guards/narrow_floats.h"
#include "xla_ml_pass/guards/value_guard.h"
#include "xla_ml_pass/sites/estimate.h"
#include "xla_ml_pass/sites/kernel_order.h"
#include "xla_ml_pass/sites/simplify.h"

namespace xla_ml {
namespace {

constexpr double kLeastTimeShare = 0.002;
constexpr double kLeastMemoryShare = 0.25;
constexpr double kLeastKernelMemoryShare = 0.03;
// Keeps the walk linear in the module: past it, estimates are not made again.
constexpr int64_t kMostWeighedInstructions = 60'000;

absl::Status Blame(absl::string_view what, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::AbortedError(absl::StrCat(what, " failed: ", status.message()));
}

absl::Status Adopt(xla::HloModule& module, xla::HloModule& draft,
                   ValueGuard& values) {
  ABSL_RETURN_IF_ERROR(SealBarriers(draft));
  ABSL_RETURN_IF_ERROR(ThawRoundingCalls(draft));
  ABSL_RETURN_IF_ERROR(values.Shield());
  ABSL_RETURN_IF_ERROR(ShieldUpdates(draft));
  ABSL_RETURN_IF_ERROR(ShieldDivisors(draft));
  return AdoptComputations(module, draft);
}

absl::Status Prepare(xla::HloModule& draft) {
  // Until a rewrite, stock XLA would drop each of these additions too.
  ABSL_RETURN_IF_ERROR(Simplify(draft, /*drops_zeros=*/true));
  ABSL_RETURN_IF_ERROR(FreezeRoundingCalls(draft));
  return ShieldMisfolds(draft).status();
}

// Returns the last action that rewrote the module, if any did.
absl::StatusOr<absl::string_view> WalkKind(xla::HloModule& module,
                                           const SiteKind& kind,
                                           Chooser choose) {
  const std::vector<Site> sites = kind.find(module);
  absl::string_view latest;
  if (sites.empty()) return latest;
  Weights weights(module);
  // The other kinds' rewrites leave regions that mean nothing any more.
  std::vector<SiteFeatures> described;
  for (size_t i = 0; i < sites.size() && !kind.interacts; ++i)
    described.push_back(Describe(sites[i], weights));
  int64_t weighed = 0;
  for (size_t visit = 0; visit < sites.size(); ++visit) {
    const int i = kind.interacts ? sites.size() - 1 - visit : visit;
    // XLA aborts on such a kernel if its loop is gone and a result is constant.
    const bool is_loop = kind.find == FindLoops || kind.find == FindShortLoops;
    if (is_loop && IsInOneKernel(*sites[i].anchor)) continue;
    const SiteFeatures features =
        kind.interacts ? Describe(sites[i], weights) : described[i];
    const bool is_minor = features.time_share < kLeastTimeShare &&
                          features.memory_share < kLeastMemoryShare;
    ABSL_ASSIGN_OR_RETURN(const Choice* choice,
                          choose({sites[i], features, i, is_minor}));
    if (choice == nullptr || !choice->apply) continue;
    latest = choice->action;
    ABSL_RETURN_IF_ERROR(
        Blame(absl::StrCat("action '", latest, "'"), choice->apply()));
    if (kind.interacts && weighed < kMostWeighedInstructions) {
      weights = Weights(module);
      weighed += module.instruction_count();
    }
  }
  return latest;
}

}  // namespace

absl::StatusOr<bool> WalkSites(xla::HloModule& module, Chooser choose) {
  if (!WhyNoSites(module).empty()) return false;
  // Finding sites simplifies the module, and the empty plan must not.
  const std::unique_ptr<xla::HloModule> draft = module.Clone("");
  ABSL_RETURN_IF_ERROR(Blame("inlining the module", Inline(*draft)));
  ABSL_RETURN_IF_ERROR(Blame("widening floats", WidenEmulatedFloats(*draft)));
  ValueGuard values(*draft);
  ABSL_RETURN_IF_ERROR(Blame("simplifying the module", Prepare(*draft)));
  bool rewrote = false;
  for (const SiteKind& kind : SiteKinds()) {
    ABSL_ASSIGN_OR_RETURN(const absl::string_view latest,
                          WalkKind(*draft, kind, choose));
    if (latest.empty()) continue;
    rewrote = true;
    absl::Status status = Tidy(*draft);
    if (status.ok() && kind.restructures)
      status = Simplify(*draft, /*drops_zeros=*/false);
    if (status.ok()) status = BufferMatchedTerms(*draft);
    ABSL_RETURN_IF_ERROR(
        Blame(absl::StrCat("simplifying after '", latest, "'"), status));
  }
  if (rewrote)
    ABSL_RETURN_IF_ERROR(
        Blame("rewriting the sites", Adopt(module, *draft, values)));
  return rewrote;
}

absl::Status AdoptComputations(xla::HloModule& module, xla::HloModule& draft) {
  const xla::ComputationLayout layout = module.entry_computation_layout();
  const xla::HloInputOutputAliasConfig aliases =
      module.input_output_alias_config();
  const xla::HloBufferDonorConfig donors = module.buffer_donor_config();
  xla::HloCloneContext context(&module);
  module.ReplaceEntryComputation(
      module.DeepCloneComputation(draft.entry_computation(), &context));
  module.set_stack_frames(draft.stack_frames());
  *module.mutable_entry_computation_layout() = layout;
  module.input_output_alias_config() = aliases;
  module.buffer_donor_config() = donors;
  ABSL_RETURN_IF_ERROR(module.RemoveUnusedComputations());
  return xla::HloVerifier(/*layout_sensitive=*/false,
                          /*allow_mixed_precision=*/true)
      .Run(&module)
      .status();
}

absl::Status WalkKernels(xla::HloModule& lowered, Chooser choose) {
  absl::StatusOr<std::unique_ptr<KernelOrder>> order = KernelOrder::Of(lowered);
  ABSL_RETURN_IF_ERROR(Blame("scheduling the kernels", order.status()));
  const std::vector<Site> sites = (*order)->Sites();
  const Weights weights(lowered);
  for (size_t i = 0; i < sites.size(); ++i) {
    const SiteFeatures features = Describe(sites[i], weights);
    const bool is_minor = features.memory_share < kLeastKernelMemoryShare;
    ABSL_ASSIGN_OR_RETURN(
        const Choice* choice,
        choose({sites[i], features, static_cast<int>(i), is_minor}));
    if (choice != nullptr) ABSL_RETURN_IF_ERROR(choice->apply());
  }
  return Blame("ordering the kernels", (*order)->Hold());
}

}  // namespace xla_ml
