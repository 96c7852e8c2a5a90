#ifndef XLA_ML_PASS_POLICY_SITE_FEATURES_H_
#define XLA_ML_PASS_POLICY_SITE_FEATURES_H_

#include <string>
#include <vector>

#include "xla_ml_pass/policy/schema.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

std::vector<FeatureInfo> SiteFeatureList();

struct SiteFeatures {
  std::vector<double> values;  // In the order of that list.
  // Its region's share of the module's estimated time, and of its largest
  // array.
  double time_share = 0;
  double memory_share = 0;
  std::string description;  // For people.
};

class Weights;

SiteFeatures Describe(const Site& site, const Weights& weights);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_POLICY_SITE_FEATURES_H_
