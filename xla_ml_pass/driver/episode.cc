#include "xla_ml_pass/driver/episode.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/driver/episode_state.h"

namespace xla_ml {
namespace {

using ChoiceOr = absl::StatusOr<const Choice*>;

// Puts a runner's decisions to an episode, and logs them.
class EpisodeRun {
 public:
  EpisodeRun(const Problem& problem, Runner& runner, xla::HloModule& module,
             const EpisodeOptions& options)
      : runner_(runner),
        options_(options),
        state_(problem, options, module, runner.trained_threads()) {}

  absl::StatusOr<Episode> Run() {
    ABSL_RETURN_IF_ERROR(runner_.StartEpisode());
    for (int step : options_.pinned) {
      if (NamesSite(step)) {
        state_.Postpone(step);
        continue;
      }
      if (state_.has_postponed()) ABSL_RETURN_IF_ERROR(ReplayAtSites());
      ABSL_RETURN_IF_ERROR(state_.Take(step).status());
    }
    if (state_.has_postponed()) ABSL_RETURN_IF_ERROR(ReplayAtSites());
    const bool at_sites = options_.at_sites || runner_.decides_sites();
    ABSL_RETURN_IF_ERROR(at_sites && !runner_.is_replay() ? AskAtSites()
                                                          : AskAboutModule());
    return std::move(state_.episode());
  }

 private:
  absl::Status AskAboutModule() {
    for (int step = 0; step < options_.max_steps || runner_.is_replay();
         ++step) {
      state_.ObserveStep(options_.pinned.size() + step);
      ABSL_ASSIGN_OR_RETURN(const Decision decision, Decide());
      if (NamesSite(decision.action)) {
        state_.Postpone(decision.action);
        continue;
      }
      const bool stops = decision.action == kStop;
      if (state_.has_postponed() ||
          (options_.at_sites && !has_walked_ && stops)) {
        ABSL_RETURN_IF_ERROR(ReplayAtSites());
        state_.ObserveStep(options_.pinned.size() + step);
      }
      if (stops) {
        const Observation last = state_.observation();
        ABSL_RETURN_IF_ERROR(Finish(/*asks=*/false));
        state_.episode().log.Record(last, decision);
        return absl::OkStatus();
      }
      Record(decision);
      if (state_.observation().allows(decision.action) || runner_.is_replay())
        ABSL_RETURN_IF_ERROR(state_.Take(decision.action).status());
    }
    return Finish(/*asks=*/false);
  }

  absl::Status AskAtSites() {
    ABSL_RETURN_IF_ERROR(
        state_.Walk([&](const Visit& visit) { return Ask(visit); }));
    ABSL_RETURN_IF_ERROR(
        Finish(options_.at_kernels || runner_.orders_kernels()));
    // Every episode ends in `stop`, even one with no site.
    state_.ObserveEnd();
    ABSL_ASSIGN_OR_RETURN(const Decision last, Decide());
    Record({kStop, last.logits});
    return absl::OkStatus();
  }

  // A pinned order leaves the runner nothing to decide about kernels.
  absl::Status Finish(bool asks) {
    ABSL_RETURN_IF_ERROR(state_.Settle());
    const bool replays = state_.has_kernel_steps();
    if (!asks && !replays) return absl::OkStatus();
    return state_.OrderKernels([&](const Visit& visit) {
      return replays ? Replay(visit) : Ask(visit);
    });
  }

  absl::Status ReplayAtSites() {
    has_walked_ = true;
    return state_.Walk([&](const Visit& visit) { return Replay(visit); });
  }

  ChoiceOr Ask(const Visit& visit) {
    if (visit.is_minor || !state_.ObserveSite(visit)) return nullptr;
    ABSL_ASSIGN_OR_RETURN(const Decision decision, Decide());
    Record(decision);
    if (!state_.observation().allows(decision.action)) return nullptr;
    return state_.TakeAt(visit, decision.action);
  }

  ChoiceOr Replay(const Visit& visit) {
    const int action = state_.Postponed(visit);
    const bool has_choice = state_.ObserveSite(visit);
    if (runner_.is_replay() &&
        (action != kStop || (has_choice && !visit.is_minor))) {
      Record({action, {}});
    }
    return state_.TakeAt(visit, action);
  }

  absl::StatusOr<Decision> Decide() {
    return runner_.Decide(state_.observation());
  }

  void Record(const Decision& decision) {
    state_.episode().log.Record(state_.observation(), decision);
  }

  Runner& runner_;
  const EpisodeOptions& options_;
  EpisodeState state_;
  bool has_walked_ = false;
};

}  // namespace

absl::StatusOr<Episode> RunEpisode(const Problem& problem, Runner& runner,
                                   xla::HloModule& module,
                                   const EpisodeOptions& options) {
  return EpisodeRun(problem, runner, module, options).Run();
}

}  // namespace xla_ml
