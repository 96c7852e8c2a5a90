#include "xla_ml_pass/driver/steered_runner.h"

namespace xla_ml {
namespace {

float Read(const Observation& observation, size_t offset) {
  float value;
  std::memcpy(&value, observation.bytes().data() + offset, sizeof(value));
  return value;
}

}  // namespace

SteeredRunner::SteeredRunner(const Problem& problem, Runner& policy,
                             const std::vector<int>& preferred,
                             const std::vector<int>& avoided)
    : problem_(problem),
      policy_(policy),
      preferred_(preferred.begin(), preferred.end()),
      avoided_(avoided.begin(), avoided.end()) {}

absl::StatusOr<Decision> SteeredRunner::Decide(const Observation& observation) {
  const int number = Read(observation, problem_.site_offset) - 1;
  Observation masked = observation;
  Json::Value site;
  int here = kStop, everywhere = kStop;
  for (size_t action = 1; action < problem_.actions.size(); ++action) {
    if (!observation.allows(action)) continue;
    site["choices"].append(problem_.actions[action].name);
    if (preferred_.count(AtSite(action, number))) here = action;
    if (avoided_.count(action) || avoided_.count(AtSite(action, number))) {
      masked.Allow(action, false);
    } else if (preferred_.count(action)) {
      everywhere = action;
    }
  }
  if (number < 0) return policy_.Decide(masked);
  site["number"] = number;
  site["time_share"] = Read(observation, problem_.site_feature_offsets[0]);
  site["memory_share"] = Read(observation, problem_.site_feature_offsets[1]);
  sites_.append(std::move(site));
  if (here == kStop && everywhere == kStop) return policy_.Decide(masked);
  return Decision{here != kStop ? here : everywhere, {}};
}

}  // namespace xla_ml
