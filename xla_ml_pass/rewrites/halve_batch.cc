#include "xla_ml_pass/rewrites/halve_batch.h"

#include "xla_ml_pass/rewrites/split_batch.h"

namespace xla_ml {
namespace {

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Site& site : kSplitBatch.find(scene)) {
    if (MostParts(site) > 2 && MostParts(site) % 2 == 0)
      sites.push_back(std::move(site));
  }
  return sites;
}

}  // namespace

const Rewrite kHalveBatch = {
    .name = "halve-batch",
    .where = "the arrays that have the batch axis",
    .help = "compute on the halves of a batch in turn",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kBatches,
    .find = Find,
    .build = [](const Site& site) { return RunInParts(site, 2); },
    .serializes = Always,
};

}  // namespace xla_ml
