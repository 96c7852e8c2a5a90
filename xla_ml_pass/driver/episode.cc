#include "xla_ml_pass/driver/episode.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tsl/platform/cpu_info.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/features/features.h"

namespace xla_ml {
namespace {

// Inlining can fairly multiply a module, and unrolling can add to a small one.
int64_t MostInstructions(int64_t at_start) { return 20 * at_start + 20'000; }

class EpisodeRun {
 public:
  EpisodeRun(const Problem& problem, xla::HloModule& module)
      : problem_(problem),
        module_(module),
        most_instructions_(MostInstructions(module.instruction_count())),
        observation_(problem.schema),
        times_taken_(problem.actions.size()),
        spent_(problem.actions.size()) {
    const int64_t threads = module.config().intra_op_parallelism_threads();
    observation_.Set(problem.threads_offset,
                     threads > 0 ? threads : tsl::port::NumSchedulableCPUs());
    observation_.Set(problem.vector_bits_offset, problem.vector_bits);
    for (size_t i = 0; i < problem.actions.size(); ++i) {
      const Action& action = problem.actions[i];
      spent_[i] =
          action.is_setting() &&
          AlreadyChosen(action.setting, module.config().debug_options());
    }
    ObserveModule();
  }

  absl::StatusOr<Episode> Run(Runner& runner, const EpisodeOptions& options) {
    ABSL_RETURN_IF_ERROR(runner.StartEpisode());
    for (int step = 0; step < options.max_steps || runner.is_replay(); ++step) {
      ObserveStep(step);
      ABSL_ASSIGN_OR_RETURN(const Decision decision,
                            runner.Decide(observation_));
      episode_.log.Record(observation_, decision);
      if (decision.action == kStop) break;
      if (!observation_.allows(decision.action) && !runner.is_replay()) {
        continue;
      }
      const Action& action = problem_.actions[decision.action];
      if (options.on_action) options.on_action(&action);
      if (const absl::Status status = Take(decision.action); !status.ok()) {
        return absl::AbortedError(absl::StrCat("action '", action.name,
                                               "' failed: ", status.message()));
      }
      if (options.on_action) options.on_action(nullptr);
    }
    // Only now, or a setting that skips a pass would skip it in our rewrites.
    if (!episode_.settings.empty()) {
      ABSL_RETURN_IF_ERROR(episode_.settings.ApplyTo(
          module_.mutable_config().mutable_debug_options()));
    }
    return std::move(episode_);
  }

 private:
  void ObserveModule() {
    census_ = Census::Take(module_);
    const Profile profile = Profile::Of(module_);
    const std::vector<ModuleFeature>& features = ModuleFeatures();
    for (size_t i = 0; i < features.size(); ++i) {
      observation_.Set(problem_.module_feature_offsets[i],
                       std::min(features[i].compute(profile), 1e30));
    }
  }

  void ObserveStep(int step) {
    observation_.Set(problem_.step_offset, step);
    // A module with a schedule has been through XLA's passes already.
    const bool open = !module_.has_schedule();
    for (size_t i = 0; i < problem_.actions.size(); ++i) {
      observation_.Allow(
          i, i == kStop ||
                 (open && !spent_[i] && problem_.actions[i].applies(census_)));
    }
  }

  absl::Status Take(int index) {
    const Action& action = problem_.actions[index];
    episode_.actions.push_back(action.name);
    observation_.Set(problem_.actions_taken_offset, ++times_taken_[index],
                     index);
    if (action.is_setting()) {
      episode_.settings.Add(action.setting);
      const std::string key = action.setting.Key();
      for (size_t i = 0; i < spent_.size(); ++i) {
        const Setting& other = problem_.actions[i].setting;
        if (other.flag == action.setting.flag && other.Key() == key) {
          spent_[i] = true;
        }
      }
      return absl::OkStatus();
    }
    if (module_.has_schedule()) {
      return absl::FailedPreconditionError(
          "the module has a schedule, so it is past rewriting; use the module "
          "from before XLA's optimisations");
    }
    const absl::Time start = absl::Now();
    ABSL_ASSIGN_OR_RETURN(const bool changed,
                          RunPasses(action.name, action.passes, module_));
    episode_.rewrite_secs += absl::ToDoubleSeconds(absl::Now() - start);
    if (module_.instruction_count() > most_instructions_) {
      return absl::ResourceExhaustedError(
          absl::StrCat("it blew the module up to ", module_.instruction_count(),
                       " instructions"));
    }
    if (changed) {
      episode_.rewrote_module = true;
      ObserveModule();
      for (size_t i = 0; i < spent_.size(); ++i) {
        if (problem_.actions[i].is_rewrite()) spent_[i] = false;
      }
    }
    spent_[index] = true;
    return absl::OkStatus();
  }

  const Problem& problem_;
  xla::HloModule& module_;
  const int64_t most_instructions_;
  Census census_;
  Observation observation_;
  std::vector<int> times_taken_;
  // Settings that are decided, and rewrites that ran on the module as it is.
  std::vector<bool> spent_;
  Episode episode_;
};

}  // namespace

absl::StatusOr<Episode> RunEpisode(const Problem& problem, Runner& runner,
                                   xla::HloModule& module,
                                   const EpisodeOptions& options) {
  return EpisodeRun(problem, module).Run(runner, options);
}

}  // namespace xla_ml
