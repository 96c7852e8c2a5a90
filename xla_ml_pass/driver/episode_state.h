#ifndef XLA_ML_PASS_DRIVER_EPISODE_STATE_H_
#define XLA_ML_PASS_DRIVER_EPISODE_STATE_H_

#include <set>
#include <vector>

#include "xla_ml_pass/driver/episode.h"
#include "xla_ml_pass/driver/site_walk.h"

namespace xla_ml {

// An episode between two steps: what was taken, what is masked, and what a
// policy would see. It does not know who decides.
//
// A copy shares its module until MoveTo gives it a clone. The problem and the
// options must outlive every copy. Its errors are RunEpisode's.
class EpisodeState {
 public:
  // `trained_threads` is the deciding policy's, or 0.
  EpisodeState(const Problem& problem, const EpisodeOptions& options,
               xla::HloModule& module, int trained_threads);

  void MoveTo(xla::HloModule& clone) { module_ = &clone; }

  const Observation& observation() const { return observation_; }
  Episode& episode() { return episode_; }
  const Episode& episode() const { return episode_; }

  // Sets the observation, for a decision about the whole module or about a
  // site. The latter returns whether any of the site's choices is allowed.
  void ObserveStep(int step);
  bool ObserveSite(const Visit& visit);
  // For the end of an episode at sites, where only `stop` is left.
  void ObserveEnd();

  // Takes an action that names no site, even a masked one. Returns whether that
  // changed the module or how it will be lowered.
  absl::StatusOr<bool> Take(int action);

  // Keeps a step that names a site, until all that follow each other have come.
  void Postpone(int step);
  bool has_postponed() const { return !site_steps_.empty(); }

  // Visits every site. `choose` is to return what TakeAt or Replay gives it.
  absl::Status Walk(Chooser choose);

  // The postponed action for a site, or `stop`. A step about a site that the
  // module lacks does nothing.
  int Postponed(const Visit& visit) const;

  // Notes the decision, and returns its choice for the walk to apply.
  const Choice* TakeAt(const Visit& visit, int action);

  // Writes the settings into the module, which takes no more rewrites.
  absl::Status Settle();
  // Whether that may rewrite it.
  bool SettlingRewrites() const;

  // After Settle, lowers a clone and visits its kernels, as Walk does the
  // sites.
  absl::Status OrderKernels(Chooser choose);
  bool has_kernel_steps() const { return !kernel_steps_.empty(); }

 private:
  int IndexOf(absl::string_view name) const;
  bool Allows(int index) const;
  bool AllowsAtSite(const Choice& choice) const;
  bool GrowsTrees() const;
  void ObserveModule();
  absl::StatusOr<bool> Apply(int index);
  const Choice* WithSettings(const Choice& choice);
  void AddSetting(const Action& action);
  void WithdrawUnsafeSettings(const Census& before);
  void KeepNanInClamps();
  absl::Status AfterRewrite(bool changed);
  absl::Status Watched(absl::FunctionRef<absl::Status(Chooser)> walk,
                       Chooser choose);

  const Problem* problem_;
  const EpisodeOptions* options_;
  xla::HloModule* module_;
  int64_t most_instructions_;
  bool keeps_parallelism_ = false;
  bool is_out_of_scope_ = false;
  // Under the user's flags. Settle notes it before it adds the plan's.
  bool has_sites_ = false;
  Census census_;
  Observation observation_;
  std::vector<int> times_taken_;
  // Settings that are decided, and rewrites that ran on the module as it is.
  std::vector<bool> spent_;
  std::set<int> site_steps_;
  // With a site or for all of them. They wait until the module is lowered.
  std::set<int> kernel_steps_;
  bool needs_trees_ = false;
  bool parts_neighbours_ = false;
  Episode episode_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_EPISODE_STATE_H_
