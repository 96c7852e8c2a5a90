// A site, with the estimated totals of its region.

#ifndef XLA_ML_PASS_POLICY_SITE_VIEW_H_
#define XLA_ML_PASS_POLICY_SITE_VIEW_H_

#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

struct SiteView {
  SiteView(const Site& site, const Weights& weights);

  // The cost of what the anchor is fused into.
  double Downstream() const;

  // What computing the anchor only once would save, over what its buffer costs.
  double Recomputation() const;

  // Fused, an index that is computed keeps its users from being vectorised too.
  double TimeAtStake() const;

  // The share of the region's cost in what passes the test.
  double Share(Test test) const;

  // The geometric mean over the region, weighted by cost.
  double Typical(absl::FunctionRef<double(const Instruction*)> value) const;

  double LargestInput() const;

  // The elements that others need too, or that come from outside, for each of
  // the largest array's.
  double Border(bool outgoing) const;

  // Of the loop that the site is, or else of the computation around it.
  const Trip& trip() const;

  const Site& site;
  const Instruction* const anchor;
  const Weights& weights;
  const absl::flat_hash_set<const Instruction*> members;
  double cost = 0;
  double kernel_runs = 0;
  double largest_bytes = 0;
  double temporary_bytes = 0;
  double largest_temporary_bytes = 0;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_POLICY_SITE_VIEW_H_
