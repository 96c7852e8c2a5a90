#include "xla_ml_pass/driver/episode.h"

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tsl/platform/cpu_info.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/driver/site_walk.h"
#include "xla_ml_pass/features/features.h"

namespace xla_ml {
namespace {

// Inlining can fairly multiply a module, and unrolling can add to a small one.
int64_t MostInstructions(int64_t at_start) { return 20 * at_start + 20'000; }

// A policy has seen nothing like a machine with more than this many times the
// threads that it was trained with.
constexpr int kFamiliarThreadFactor = 2;

constexpr char kSkipTrees[] = "skip=tree_reduction_rewriter";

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
    for (int step : options_.pinned) {
      if (NamesSite(step)) {
        Postpone(step);
        continue;
      }
      ABSL_RETURN_IF_ERROR(ReplayPending());
      ABSL_RETURN_IF_ERROR(TakeWatched(step));
    }
    ABSL_RETURN_IF_ERROR(ReplayPending());
    const bool at_sites = options_.at_sites || runner_.decides_sites();
    ABSL_RETURN_IF_ERROR(at_sites && !runner_.is_replay() ? AskAtSites()
                                                          : AskAboutModule());
    return std::move(episode_);
  }

 private:
  absl::Status AskAboutModule() {
    for (int step = 0; step < options_.max_steps || runner_.is_replay();
         ++step) {
      ObserveStep(options_.pinned.size() + step);
      ABSL_ASSIGN_OR_RETURN(const Decision decision,
                            runner_.Decide(observation_));
      if (NamesSite(decision.action)) {
        Postpone(decision.action);
        continue;
      }
      const bool stops = decision.action == kStop;
      if (!pending_.empty() || (options_.at_sites && !has_walked_ && stops)) {
        ABSL_RETURN_IF_ERROR(ReplayAtSites());
        ObserveStep(options_.pinned.size() + step);
      }
      if (stops) {
        const Observation last = observation_;
        ABSL_RETURN_IF_ERROR(Finish(/*asks=*/false));
        episode_.log.Record(last, decision);
        return absl::OkStatus();
      }
      episode_.log.Record(observation_, decision);
      if (observation_.allows(decision.action) || runner_.is_replay()) {
        ABSL_RETURN_IF_ERROR(TakeWatched(decision.action));
      }
    }
    return Finish(/*asks=*/false);
  }

  absl::Status AskAtSites() {
    ABSL_RETURN_IF_ERROR(Walk([&](const Visit& visit) { return Ask(visit); }));
    ABSL_RETURN_IF_ERROR(
        Finish(options_.at_kernels || runner_.orders_kernels()));
    // Every episode ends in `stop`, even one with no site.
    ObserveStep(episode_.actions.size());
    for (size_t i = 1; i < problem_.actions.size(); ++i)
      observation_.Allow(i, false);
    ABSL_ASSIGN_OR_RETURN(const Decision last, runner_.Decide(observation_));
    episode_.log.Record(observation_, {kStop, last.logits});
    return absl::OkStatus();
  }

  absl::StatusOr<const Choice*> Ask(const Visit& visit) {
    if (visit.is_minor || !ObserveSite(visit)) return nullptr;
    ABSL_ASSIGN_OR_RETURN(const Decision decision,
                          runner_.Decide(observation_));
    episode_.log.Record(observation_, decision);
    if (!observation_.allows(decision.action)) return nullptr;
    return TakeAt(visit, decision.action);
  }

  // Writes the settings, and then orders the kernels that they lead to.
  absl::Status Finish(bool asks) {
    // Only now, or a setting that skips a pass would skip it in our rewrites.
    if (!episode_.settings.empty()) {
      ABSL_RETURN_IF_ERROR(episode_.settings.ApplyTo(
          module_.mutable_config().mutable_debug_options()));
    }
    if (needs_trees_ && !absl::c_linear_search(episode_.actions, kSkipTrees)) {
      ABSL_RETURN_IF_ERROR(GrowOtherTrees(module_));
    }
    const bool orders = asks || options_.at_kernels || !kernel_steps_.empty();
    if (!orders || options_.lower == nullptr || !HasSites(module_))
      return absl::OkStatus();
    return Watched(
        [&](Chooser choose) { return OrderKernels(choose); },
        [&](const Visit& visit) -> absl::StatusOr<const Choice*> {
          if (asks && kernel_steps_.empty()) return Ask(visit);
          const Choice* named = Replay(visit, kernel_steps_);
          for (const Choice& choice : visit.site.choices) {
            if (!named && kernel_steps_.contains(IndexOf(choice.action)))
              return &choice;
          }
          return named;
        });
  }

  absl::Status OrderKernels(Chooser choose) {
    auto lowered = options_.lower(module_.Clone(""));
    // The caller meets the same error, and knows whom to blame for it.
    if (!lowered.ok()) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(WalkKernels(**lowered, choose));
    episode_.lowered = *std::move(lowered);
    return absl::OkStatus();
  }

  void Postpone(int step) {
    const bool is_at_kernel =
        problem_.actions[step % kSiteStride].is_at_kernels;
    (is_at_kernel ? kernel_steps_ : pending_).insert(step);
  }

  absl::Status ReplayPending() {
    return pending_.empty() ? absl::OkStatus() : ReplayAtSites();
  }

  absl::Status ReplayAtSites() {
    const absl::flat_hash_set<int> steps = std::exchange(pending_, {});
    return Walk([&](const Visit& visit) -> absl::StatusOr<const Choice*> {
      return Replay(visit, steps);
    });
  }

  // A decision about a site that the module lacks does nothing.
  const Choice* Replay(const Visit& visit,
                       const absl::flat_hash_set<int>& steps) {
    int action = kStop;
    for (const Choice& choice : visit.site.choices) {
      const int index = IndexOf(choice.action);
      if (steps.contains(AtSite(index, visit.number))) action = index;
    }
    const bool has_choice = ObserveSite(visit);
    if (runner_.is_replay() &&
        (action != kStop || (has_choice && !visit.is_minor))) {
      episode_.log.Record(observation_, {action, {}});
    }
    return TakeAt(visit, action);
  }

  absl::Status Walk(Chooser choose) {
    has_walked_ = true;
    return Watched(
        [&](Chooser watched) -> absl::Status {
          ABSL_ASSIGN_OR_RETURN(const bool changed,
                                WalkSites(module_, watched));
          const absl::Status status = AfterRewrite(changed);
          if (status.ok()) return status;
          return absl::AbortedError(
              absl::StrCat("rewriting the sites failed: ", status.message()));
        },
        choose);
  }

  // A host may think for as long as it likes, so `choose` is not watched.
  absl::Status Watched(absl::FunctionRef<absl::Status(Chooser)> walk,
                       Chooser choose) {
    static const auto* const walking =
        new Action{"at the sites", "", nullptr, {}, {}};
    const absl::Time start = absl::Now();
    const auto watch = [&](const Action* action) {
      if (options_.on_action) options_.on_action(action);
    };
    watch(walking);
    ABSL_RETURN_IF_ERROR(walk([&](const Visit& visit) {
      watch(nullptr);
      const absl::StatusOr<const Choice*> choice = choose(visit);
      watch(walking);
      return choice;
    }));
    watch(nullptr);
    episode_.rewrite_secs += absl::ToDoubleSeconds(absl::Now() - start);
    return absl::OkStatus();
  }

  int IndexOf(absl::string_view name) const {
    const std::vector<std::string>& names = problem_.schema.actions();
    const auto found = absl::c_find(names, name);
    return found == names.end() ? kStop : found - names.begin();
  }

  // Returns whether any of its choices is allowed.
  bool ObserveSite(const Visit& visit) {
    observation_.Set(problem_.site_offset, visit.number + 1);
    for (size_t i = 0; i < visit.features.values.size(); ++i) {
      observation_.Set(problem_.site_feature_offsets[i],
                       visit.features.values[i]);
    }
    for (size_t i = 0; i < problem_.actions.size(); ++i)
      observation_.Allow(i, i == kStop);
    bool has_choice = false;
    for (const Choice& choice : visit.site.choices) {
      if (!AllowsAtSite(choice)) continue;
      observation_.Allow(IndexOf(choice.action), true);
      has_choice = true;
    }
    return has_choice;
  }

  bool AllowsAtSite(const Choice& choice) const {
    const auto is_barred = [&](absl::string_view name) {
      const int index = IndexOf(name);
      const Action& action = problem_.actions[index];
      return index == kStop ||
             absl::c_linear_search(options_.forbidden, index) ||
             (action.is_setting() &&
              AlreadyChosen(action.setting, module_.config().debug_options()));
    };
    return !is_barred(choice.action) &&
           absl::c_none_of(choice.settings, is_barred) &&
           !(keeps_parallelism_ && choice.serializes) &&
           (choice.apply || !spent_[IndexOf(choice.action)]);
  }

  // Notes the decision, and returns its choice for the walk to apply.
  const Choice* TakeAt(const Visit& visit, int index) {
    const Action& action = problem_.actions[index];
    for (const Choice& choice : visit.site.choices) {
      if (choice.action != action.name) continue;
      episode_.actions.push_back(absl::StrCat(action.name, "@", visit.number));
      episode_.descriptions.push_back(
          choice.apply ? absl::StrCat(visit.features.description, ": ",
                                      action.description)
                       : action.description);
      return WithSettings(choice);
    }
    return nullptr;
  }

  const Choice* WithSettings(const Choice& choice) {
    for (absl::string_view name : choice.settings) {
      AddSetting(problem_.actions[IndexOf(name)]);
      needs_trees_ |= name == kSkipTrees;
    }
    return &choice;
  }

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
    observation_.Set(problem_.site_offset, 0);
    for (size_t offset : problem_.site_feature_offsets)
      observation_.Set(offset, 0);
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
      AddSetting(action);
      return absl::OkStatus();
    }
    if (module_.has_schedule()) {
      return absl::FailedPreconditionError(
          "the module has a schedule, so it is past rewriting; use the module "
          "from before XLA's optimisations");
    }
    if (action.is_at_kernels) {
      kernel_steps_.insert(index);
      spent_[index] = true;
      return absl::OkStatus();
    }
    const auto everywhere =
        [&](const Visit& visit) -> absl::StatusOr<const Choice*> {
      for (const Choice& choice : visit.site.choices) {
        if (choice.action == action.name) return WithSettings(choice);
      }
      return nullptr;
    };
    const absl::Time start = absl::Now();
    ABSL_ASSIGN_OR_RETURN(const bool changed,
                          action.is_at_sites
                              ? WalkSites(module_, everywhere)
                              : RunPasses(action.name, action.passes, module_));
    episode_.rewrite_secs += absl::ToDoubleSeconds(absl::Now() - start);
    ABSL_RETURN_IF_ERROR(AfterRewrite(changed));
    spent_[index] = true;
    return absl::OkStatus();
  }

  void AddSetting(const Action& action) {
    episode_.settings.Add(action.setting);
    if (!action.companion.flag.empty()) episode_.settings.Add(action.companion);
    const std::string key = action.setting.Key();
    for (size_t i = 0; i < spent_.size(); ++i) {
      const Setting& other = problem_.actions[i].setting;
      if (other.flag == action.setting.flag && other.Key() == key)
        spent_[i] = true;
    }
  }

  absl::Status AfterRewrite(bool changed) {
    if (module_.instruction_count() > most_instructions_) {
      return absl::ResourceExhaustedError(
          absl::StrCat("it blew the module up to ", module_.instruction_count(),
                       " instructions"));
    }
    if (!changed) return absl::OkStatus();
    episode_.rewrote_module = true;
    ObserveModule();
    for (size_t i = 0; i < spent_.size(); ++i) {
      const Action& action = problem_.actions[i];
      if (action.is_rewrite() && !action.is_at_kernels) spent_[i] = false;
    }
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
  // Decisions about sites, until all that follow each other have come.
  absl::flat_hash_set<int> pending_;
  // Those about kernels, with a site or for all, until the end.
  absl::flat_hash_set<int> kernel_steps_;
  bool has_walked_ = false;
  bool needs_trees_ = false;
  Episode episode_;
};

}  // namespace

absl::StatusOr<Episode> RunEpisode(const Problem& problem, Runner& runner,
                                   xla::HloModule& module,
                                   const EpisodeOptions& options) {
  return EpisodeRun(problem, runner, module, options).Run();
}

}  // namespace xla_ml
