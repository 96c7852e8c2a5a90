#include "xla_ml_pass/rewrites/combine.h"

#include "xla_ml_pass/rules/combiner.h"

namespace xla_ml {
namespace {

std::vector<Site> Find(const Scene& scene) {
  // The build has checked the embedded ones.
  const Opportunities found =
      FindOpportunities(RulesInUse().value(), scene.module);
  if (found.count == 0) return {};
  return {{.anchor = Largest(found.region),
           .region = found.region,
           .length = 1.0 * found.count,
           .spans_module = true}};
}

absl::Status Build(const Site& site) {
  return Combine(*RulesInUse(), *site.anchor->GetModule()).status();
}

}  // namespace

const Rewrite kCombine = {
    .name = "combine",
    .where = "all small patterns that a proved rule matches",
    .help = "replace each pattern by a cheaper one with the same bits",
    .may_change = Numerics::kFusedMultiplyAdd,
    .kind = SiteKind::kLocalPatterns,
    .find = Find,
    .build = Build,
    .needs_simplifying = true,
};

}  // namespace xla_ml
