#include "xla_ml_pass/driver/episode.h"

#include "absl/algorithm/container.h"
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

// A policy has seen nothing like a machine with more than this many times the
// threads that it was trained with.
constexpr int kFamiliarThreadFactor = 2;

class EpisodeRun {
 public:
  EpisodeRun(const Problem& problem, Runner& runner, xla::HloModule& module,
             const EpisodeOptions& options)
      : problem_(problem),
        runner_(runner),
        options_(options),
        module_(module),
        most_instructions_(MostInstructions(module.instruction_count())),
        observation_(problem.schema),
        times_taken_(problem.actions.size()),
        spent_(problem.actions.size()) {
    int64_t threads = module.config().intra_op_parallelism_threads();
    if (threads <= 0) threads = tsl::port::NumSchedulableCPUs();
    keeps_parallelism_ =
        runner.trained_threads() > 0 &&
        threads > int64_t{kFamiliarThreadFactor} * runner.trained_threads();
    observation_.Set(problem.threads_offset, threads);
    observation_.Set(problem.vector_bits_offset, problem.vector_bits);
    for (size_t i = 0; i < problem.actions.size(); ++i) {
      const Action& action = problem.actions[i];
      spent_[i] =
          action.is_setting() &&
          AlreadyChosen(action.setting, module.config().debug_options());
    }
    ObserveModule();
  }

  absl::StatusOr<Episode> Run() {
    ABSL_RETURN_IF_ERROR(runner_.StartEpisode());
    for (int action : options_.pinned)
      ABSL_RETURN_IF_ERROR(TakeWatched(action));
    for (int step = 0; step < options_.max_steps || runner_.is_replay();
         ++step) {
      ObserveStep(options_.pinned.size() + step);
      ABSL_ASSIGN_OR_RETURN(const Decision decision,
                            runner_.Decide(observation_));
      episode_.log.Record(observation_, decision);
      if (decision.action == kStop) break;
      if (observation_.allows(decision.action) || runner_.is_replay()) {
        ABSL_RETURN_IF_ERROR(TakeWatched(decision.action));
      }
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
    for (size_t i = 0; i < problem_.actions.size(); ++i) {
      observation_.Allow(i, i == kStop || Allows(i));
    }
  }

  bool Allows(int index) const {
    const Action& action = problem_.actions[index];
    // A module with a schedule has been through XLA's passes already.
    if (module_.has_schedule() || spent_[index] ||
        absl::c_linear_search(options_.forbidden, index)) {
      return false;
    }
    return action.applies(census_) &&
           !(keeps_parallelism_ && action.serializes &&
             action.serializes(census_));
  }

  absl::Status TakeWatched(int index) {
    const Action& action = problem_.actions[index];
    if (options_.on_action) options_.on_action(&action);
    if (const absl::Status status = Take(index); !status.ok()) {
      return absl::AbortedError(absl::StrCat("action '", action.name,
                                             "' failed: ", status.message()));
    }
    if (options_.on_action) options_.on_action(nullptr);
    return absl::OkStatus();
  }

  absl::Status Take(int index) {
    const Action& action = problem_.actions[index];
    episode_.actions.push_back(action.name);
    episode_.descriptions.push_back(action.description);
    observation_.Set(problem_.actions_taken_offset, ++times_taken_[index],
                     index);
    if (action.is_setting()) {
      episode_.settings.Add(action.setting);
      if (!action.companion.flag.empty())
        episode_.settings.Add(action.companion);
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
  Runner& runner_;
  const EpisodeOptions& options_;
  xla::HloModule& module_;
  const int64_t most_instructions_;
  bool keeps_parallelism_ = false;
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
  return EpisodeRun(problem, runner, module, options).Run();
}

}  // namespace xla_ml
