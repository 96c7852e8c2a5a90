#include "xla_ml_pass/rewrites/run_again.h"

#include "xla_ml_pass/rewrites/shared/kernel_order.h"

namespace xla_ml {
namespace {

// A buffer that is written twice may have changed before the repetition reads
// it.
bool CanRepeat(const KernelSequence& kernels, Instruction* x) {
  const auto is_written_once = [&](auto* y) {
    return kernels.IsWrittenOnce(y);
  };
  const KernelSequence::Gap gap = kernels.LongestGap(x);
  return gap.to > gap.from + 1 && x->shape().IsArray() &&
         xla::HloPredicateIsOp<Op::kFusion, Op::kDot, Op::kConvolution>(x) &&
         !x->HasControlDependencies() && is_written_once(x) &&
         kernels.IsTemporary(x) &&
         absl::c_all_of(x->operands(), is_written_once);
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (const Site& site : scene.kernels->sites()) {
    if (CanRepeat(KernelSequence::Of(site), site.anchor)) sites.push_back(site);
  }
  return sites;
}

absl::Status Repeat(KernelSequence& kernels, Instruction* x) {
  const KernelSequence::Gap gap = kernels.LongestGap(x);
  Instructions later;
  absl::c_copy_if(x->users(), std::back_inserter(later), [&](auto* user) {
    return (IsKernel(user) ? kernels.Place(user)
                           : kernels.Bound(user, /*users=*/true)) >= gap.to;
  });
  if (later.empty() || later.size() == x->users().size())
    return absl::OkStatus();
  Instruction* copy = x->parent()->AddInstruction(x->Clone());
  kernels.Insert(gap.to, copy);
  return x->ReplaceUsesWith(later, copy);
}

// From the last, so that a kernel's repeated users count as its users.
absl::Status Build(const Site& site) {
  KernelSequence& kernels = KernelSequence::Of(site);
  Instruction* x = site.anchor;
  return kernels.Defer(KernelSequence::kRepeating, -kernels.Place(x),
                       [&, x] { return Repeat(kernels, x); });
}

}  // namespace

const Rewrite kRunAgain = {
    .name = "run-again",
    .where = "a kernel whose result lies idle between two users",
    .help =
        "repeat a kernel for its later users, to free its buffer until then",
    .may_change = Numerics::kNothing,
    .kind = SiteKind::kKernels,
    .find = Find,
    .build = Build,
    .serializes = Always,
};

}  // namespace xla_ml
