#include "xla_ml_pass/rewrites/run_late.h"

#include "xla_ml_pass/rewrites/shared/kernel_order.h"

namespace xla_ml {
namespace {

// From the last, so that a kernel follows its users as far as they go.
absl::Status Build(const Site& site) {
  KernelSequence& kernels = KernelSequence::Of(site);
  Instruction* x = site.anchor;
  return kernels.Defer(KernelSequence::kDelaying, -kernels.Place(x), [&, x] {
    return kernels.MoveBeside(x, /*users=*/true);
  });
}

}  // namespace

const Rewrite kRunLate = {
    .name = "run-late",
    .where = "a kernel that XLA's passes leave",
    .help = "run a kernel just before its result is needed",
    .may_change = Numerics::kNothing,
    .kind = SiteKind::kKernels,
    .find = [](const Scene& scene) { return scene.kernels->sites(); },
    .build = Build,
    .serializes = Always,
};

}  // namespace xla_ml
