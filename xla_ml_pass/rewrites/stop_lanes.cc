#include "xla_ml_pass/rewrites/stop_lanes.h"

#include "xla_ml_pass/rewrites/shared/lane_blocks.h"

namespace xla_ml {
namespace {

std::vector<Site> Find(const Scene& scene) {
  return FindLanes(scene, /*stop_on_their_own=*/true);
}

}  // namespace

const Rewrite kStopLanes = {
    .name = "stop-lanes",
    .where = "a vmapped while loop",
    .help = "run a loop in blocks of lanes that each stop on their own",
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
