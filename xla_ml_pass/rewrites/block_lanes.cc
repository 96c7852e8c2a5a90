#include "xla_ml_pass/rewrites/block_lanes.h"

#include "xla_ml_pass/rewrites/shared/lane_blocks.h"

namespace xla_ml {
namespace {

std::vector<Site> Find(const Scene& scene) {
  return FindLanes(scene, /*stop_on_their_own=*/false);
}

}  // namespace

const Rewrite kBlockLanes = {
    .name = "block-lanes",
    .where = "a vmapped loop whose lanes all take the same trips",
    .help = "run a loop on one block of its lanes at a time",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kLanes,
    .find = Find,
    .build = RunLanesInBlocks,
    .applies = Has<xla::HloOpcode::kWhile>,
    .serializes = Always,
    .stands = HasLanes,
    .needs_simplifying = true,
    .often_gains = true,
};

}  // namespace xla_ml
