#ifndef XLA_ML_PASS_DRIVER_POLICY_PASS_H_
#define XLA_ML_PASS_DRIVER_POLICY_PASS_H_

#include <utility>

#include "absl/status/status_macros.h"
#include "xla/hlo/pass/hlo_pass_interface.h"
#include "xla_ml_pass/driver/guarded_episode.h"

namespace xla_ml {

// The driver as a pass, for any HloPassPipeline. Run it before the back end's
// own passes: its settings reach them through the module's config.
//
//   const Problem problem = CpuProblem();
//   ABSL_ASSIGN_OR_RETURN(auto runner, MakeEmbeddedRunner(problem.schema));
//   pipeline.AddPass<PolicyPass>(&problem, runner.get());
//
// A policy's plan has to pass the guard of the options' objective.
//
// It runs in the caller's process, so it cannot contain an XLA pass that aborts
// or hangs. Its errors are RunEpisode's.
class PolicyPass : public xla::HloModulePass {
 public:
  // `problem` and `runner` must outlive the pass. With no runner, it replays
  // the options' pinned steps.
  PolicyPass(const Problem* problem, Runner* runner,
             EpisodeOptions options = {})
      : problem_(problem), runner_(runner), options_(std::move(options)) {}

  absl::string_view name() const override { return "ml-policy"; }

  // What the latest run did.
  const Episode& episode() const { return episode_; }

 protected:
  absl::StatusOr<bool> RunImpl(
      xla::HloModule* module,
      const absl::flat_hash_set<absl::string_view>&) override {
    const auto run = runner_ == nullptr ? RunEpisode : RunGuardedEpisode;
    ABSL_ASSIGN_OR_RETURN(episode_, run(*problem_, runner_, *module, options_));
    return episode_.rewrote_module;
  }

 private:
  const Problem* problem_;
  Runner* runner_;
  EpisodeOptions options_;
  Episode episode_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_POLICY_PASS_H_
