#include "xla_ml_pass/driver/steered_runner.h"

#include "absl/algorithm/container.h"

namespace xla_ml {

absl::StatusOr<Decision> SteeredRunner::Decide(const Observation& observation) {
  const int number = observation.Get(problem_.site_offset) - 1;
  Observation masked = observation;
  std::vector<std::string> choices;
  int here = kStop, everywhere = kStop;
  for (int action = 1; action < static_cast<int>(problem_.actions.size());
       ++action) {
    if (!observation.allows(action)) continue;
    choices.push_back(problem_.actions[action].name);
    const Step at_site{action, number}, anywhere{action};
    if (absl::c_linear_search(preferred_, at_site)) here = action;
    if (absl::c_linear_search(avoided_, anywhere) ||
        absl::c_linear_search(avoided_, at_site)) {
      masked.Allow(action, false);
    } else if (absl::c_linear_search(preferred_, anywhere)) {
      everywhere = action;
    }
  }
  if (number < 0) return policy_.Decide(masked);
  sites_.push_back({number, std::move(choices),
                    observation.Get(problem_.site_feature_offsets[0]),
                    observation.Get(problem_.site_feature_offsets[1])});
  if (here == kStop && everywhere == kStop) return policy_.Decide(masked);
  return Decision{here != kStop ? here : everywhere, {}};
}

}  // namespace xla_ml
