// Runs a loop to its end on one block of its lanes after another.

#ifndef XLA_ML_PASS_REWRITES_SHARED_LANE_BLOCKS_H_
#define XLA_ML_PASS_REWRITES_SHARED_LANE_BLOCKS_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// The loops whose lanes each stop on their own, or those whose lanes do not.
std::vector<Site> FindLanes(const Scene& scene, bool stop_on_their_own);

// False once a loop around it runs in blocks of the same lanes.
bool HasLanes(const Site& site);

absl::Status RunLanesInBlocks(const Site& site);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_LANE_BLOCKS_H_
