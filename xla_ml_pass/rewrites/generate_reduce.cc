#include "xla_ml_pass/rewrites/generate_reduce.h"

#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/rewrites/shared/disguise.h"

namespace xla_ml {
namespace {

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x :
       Matching(scene.module, xla::HloPredicateIsOp<Op::kReduce>)) {
    if (Combiner(x) && CanKeepFromLibrary(x) && GoesToLibrary(x)) {
      sites.push_back(
          {.anchor = x, .region = Cone(x), .length = 1.0 * ReducedTerms(x)});
    }
  }
  return sites;
}

absl::Status Build(const Site& site) {
  KeepFromLibrary(site.anchor, kInTree);
  return absl::OkStatus();
}

}  // namespace

const Rewrite kGenerateReduce = {
    .name = "generate-reduce",
    .where = "a reduction that XLA gives to YNNPACK",
    .help = "generate code for a reduction instead of calling YNNPACK",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kReductions,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kReduce>,
    .often_gains = true,
};

}  // namespace xla_ml
