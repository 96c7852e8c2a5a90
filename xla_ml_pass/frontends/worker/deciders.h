#ifndef XLA_ML_PASS_FRONTENDS_WORKER_DECIDERS_H_
#define XLA_ML_PASS_FRONTENDS_WORKER_DECIDERS_H_

#include <map>
#include <memory>
#include <string>

#include "xla_ml_pass/driver/episode.h"
#include "xla_ml_pass/frontends/messages.h"

namespace xla_ml {

// Runs an episode as a request says, and keeps policies loaded for the next.
class Deciders {
 public:
  Deciders(const Problem& problem, RunnerFactory make_embedded)
      : problem_(problem), make_embedded_(make_embedded) {}

  // Without `lowers`, the module is for another XLA to lower.
  absl::StatusOr<Episode> Run(const message::Decider& decider,
                              xla::HloModule& module, bool lowers = true);

  // Those of the latest episode, if it was steered.
  const std::vector<message::VisitedSite>& steered_sites() const {
    return steered_sites_;
  }

  absl::StatusOr<EpisodeOptions> OptionsOf(
      const message::Decider& decider) const;
  absl::StatusOr<Runner*> PolicyOf(const message::Decider& decider);

 private:
  const Problem& problem_;
  const RunnerFactory make_embedded_;
  std::map<Objective, std::unique_ptr<Runner>> embedded_;
  std::string folder_;
  std::unique_ptr<Runner> loaded_;
  std::vector<message::VisitedSite> steered_sites_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_WORKER_DECIDERS_H_
