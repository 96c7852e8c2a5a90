#include "xla_ml_pass/rewrites/run_early.h"

#include "xla_ml_pass/rewrites/shared/kernel_order.h"

namespace xla_ml {
namespace {

absl::Status Build(const Site& site) {
  KernelSequence& kernels = KernelSequence::Of(site);
  Instruction* x = site.anchor;
  return kernels.Defer(KernelSequence::kAdvancing, kernels.Place(x), [&, x] {
    return kernels.MoveBeside(x, /*users=*/false);
  });
}

}  // namespace

const Rewrite kRunEarly = {
    .name = "run-early",
    .where = "a kernel that XLA's passes leave",
    .help = "run a kernel as soon as its inputs are ready",
    .may_change = Numerics::kNothing,
    .kind = SiteKind::kKernels,
    .find = [](const Scene& scene) { return scene.kernels->sites(); },
    .build = Build,
    .serializes = Always,
};

}  // namespace xla_ml
