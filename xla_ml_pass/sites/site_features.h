#ifndef XLA_ML_PASS_SITES_SITE_FEATURES_H_
#define XLA_ML_PASS_SITES_SITE_FEATURES_H_

#include <string>
#include <vector>

#include "xla_ml_pass/sites/site.h"

namespace xla_ml {

// Policies bind to these, so a released name keeps its meaning.
const std::vector<std::string>& SiteFeatureNames();

struct SiteFeatures {
  std::vector<double> values;  // In the order of their names.
  // Its region's share of the module's estimated time, and of its largest
  // array.
  double time_share = 0;
  double memory_share = 0;
  std::string description;  // For people.
};

class Weights;

SiteFeatures Describe(const Site& site, const Weights& weights);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SITES_SITE_FEATURES_H_
