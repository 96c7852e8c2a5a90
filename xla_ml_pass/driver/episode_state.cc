#include "xla_ml_pass/driver/episode_state.h"

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tsl/platform/cpu_info.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/actions/scope.h"
#include "xla_ml_pass/actions/shields.h"
#include "xla_ml_pass/features/features.h"
#include "xla_ml_pass/guards/library.h"
#include "xla_ml_pass/guards/narrow_floats.h"
#include "xla_ml_pass/guards/value_guard.h"
#include "xla_ml_pass/sites/simplify.h"

namespace xla_ml {
namespace {

// Inlining can fairly multiply a module, and unrolling can add to a small one.
int64_t MostInstructions(int64_t at_start) { return 20 * at_start + 20'000; }

// A policy has seen nothing like a machine with more than this many times the
// threads that it was trained with.
constexpr int kFamiliarThreadFactor = 2;

constexpr char kSkipTrees[] = "skip=tree_reduction_rewriter";

// A loop that is one kernel cannot call the library. The table's masks cover
// the other order.
bool ClashesWithLibrary(absl::string_view action, const Episode& episode) {
  return action == "one-kernel" &&
         absl::c_any_of(episode.actions, [](const std::string& taken) {
           return absl::StartsWith(taken, "library-");
         });
}

bool CanBecomeUnsafe(absl::string_view setting) {
  return setting == "fuse-without-duplicating" ||
         absl::StartsWith(setting, "library-");
}

// Widening changes a module, so it waits until the action is known to as well.
absl::StatusOr<bool> IsWorthWidening(const Action& action,
                                     const xla::HloModule& module) {
  const std::unique_ptr<xla::HloModule> trial = module.Clone("");
  ABSL_RETURN_IF_ERROR(WidenEmulatedFloats(*trial));
  ABSL_RETURN_IF_ERROR(Foresee(*trial));
  // XLA's passes cannot be kept out of one.
  if (HasRoundingCall(*trial)) return false;
  return RunPasses(action.name, action.passes, *module.Clone(""));
}

absl::StatusOr<bool> RunShielded(const Action& action, xla::HloModule& module) {
  const bool widens = HasEmulatedFloats(module);
  if (widens) {
    ABSL_ASSIGN_OR_RETURN(const bool is_worth, IsWorthWidening(action, module));
    if (!is_worth) return false;
    ABSL_RETURN_IF_ERROR(WidenEmulatedFloats(module));
  }
  ValueGuard values(module);
  ABSL_ASSIGN_OR_RETURN(const auto shields, ShieldMisfolds(module));
  ABSL_ASSIGN_OR_RETURN(const bool changed,
                        RunPasses(action.name, action.passes, module));
  if (!changed && !widens) {
    values.Release();
    ABSL_RETURN_IF_ERROR(RemoveShields(shields));
    return false;
  }
  ABSL_RETURN_IF_ERROR(values.Shield());
  ABSL_RETURN_IF_ERROR(ShieldUpdates(module));
  ABSL_RETURN_IF_ERROR(ShieldDivisors(module));
  return true;
}

}  // namespace

EpisodeState::EpisodeState(const Problem& problem,
                           const EpisodeOptions& options,
                           xla::HloModule& module, int trained_threads)
    : problem_(&problem),
      options_(&options),
      module_(&module),
      most_instructions_(MostInstructions(module.instruction_count())),
      observation_(problem.schema),
      times_taken_(problem.actions.size()),
      spent_(problem.actions.size()) {
  int64_t threads = module.config().intra_op_parallelism_threads();
  if (threads <= 0) threads = tsl::port::NumSchedulableCPUs();
  keeps_parallelism_ =
      trained_threads > 0 &&
      threads > int64_t{kFamiliarThreadFactor} * trained_threads;
  observation_.Set(problem.threads_offset, threads);
  observation_.Set(problem.vector_bits_offset, problem.vector_bits);
  for (size_t i = 0; i < problem.actions.size(); ++i) {
    const Action& action = problem.actions[i];
    spent_[i] = action.is_setting() &&
                AlreadyChosen(action.setting, module.config().debug_options());
  }
  episode_.note = WhyNoActions(module);
  is_out_of_scope_ = !episode_.note.empty();
  ObserveModule();
}

void EpisodeState::ObserveStep(int step) {
  observation_.Set(problem_->site_offset, 0);
  for (size_t offset : problem_->site_feature_offsets)
    observation_.Set(offset, 0);
  observation_.Set(problem_->step_offset, step);
  for (size_t i = 0; i < problem_->actions.size(); ++i)
    observation_.Allow(i, i == kStop || Allows(i));
}

bool EpisodeState::ObserveSite(const Visit& visit) {
  observation_.Set(problem_->site_offset, visit.number + 1);
  for (size_t i = 0; i < visit.features.values.size(); ++i) {
    observation_.Set(problem_->site_feature_offsets[i],
                     visit.features.values[i]);
  }
  for (size_t i = 0; i < problem_->actions.size(); ++i)
    observation_.Allow(i, i == kStop);
  bool has_choice = false;
  for (const Choice& choice : visit.site.choices) {
    const int index = IndexOf(choice.action);
    if (!AllowsAtSite(choice) ||
        absl::c_linear_search(options_->forbidden,
                              AtSite(index, visit.number))) {
      continue;
    }
    observation_.Allow(index, true);
    has_choice = true;
  }
  return has_choice;
}

void EpisodeState::ObserveEnd() {
  ObserveStep(episode_.actions.size());
  for (size_t i = 1; i < problem_->actions.size(); ++i)
    observation_.Allow(i, false);
}

absl::StatusOr<bool> EpisodeState::Take(int index) {
  const Action& action = problem_->actions[index];
  if (options_->on_action) options_->on_action(&action);
  const absl::StatusOr<bool> changed = Apply(index);
  if (!changed.ok()) {
    return absl::AbortedError(absl::StrCat(
        "action '", action.name, "' failed: ", changed.status().message()));
  }
  if (options_->on_action) options_->on_action(nullptr);
  return changed;
}

void EpisodeState::Postpone(int step) {
  const Action& action = problem_->actions[step % kSiteStride];
  (action.is_at_kernels ? kernel_steps_ : site_steps_).insert(step);
}

absl::Status EpisodeState::Walk(Chooser choose) {
  episode_.note = WhyNoSites(*module_);
  return Watched(
      [&](Chooser watched) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(const bool changed, WalkSites(*module_, watched));
        site_steps_.clear();
        const absl::Status status = AfterRewrite(changed);
        if (status.ok()) return status;
        return absl::AbortedError(
            absl::StrCat("rewriting the sites failed: ", status.message()));
      },
      choose);
}

int EpisodeState::Postponed(const Visit& visit) const {
  int named = kStop, everywhere = kStop;
  for (const Choice& choice : visit.site.choices) {
    const int index = IndexOf(choice.action),
              step = AtSite(index, visit.number);
    if (site_steps_.count(step) || kernel_steps_.count(step)) named = index;
    if (everywhere == kStop && kernel_steps_.count(index)) everywhere = index;
  }
  return named != kStop ? named : everywhere;
}

const Choice* EpisodeState::TakeAt(const Visit& visit, int index) {
  const Action& action = problem_->actions[index];
  for (const Choice& choice : visit.site.choices) {
    if (choice.action != action.name) continue;
    // The plan has it already, for all kernels.
    if (kernel_steps_.count(index) &&
        !kernel_steps_.count(AtSite(index, visit.number))) {
      return &choice;
    }
    episode_.actions.push_back(absl::StrCat(action.name, "@", visit.number));
    episode_.descriptions.push_back(
        choice.apply
            ? absl::StrCat(visit.features.description, ": ", action.description)
            : action.description);
    return WithSettings(choice);
  }
  return nullptr;
}

absl::Status EpisodeState::Settle() {
  has_sites_ = WhyNoSites(*module_).empty();
  std::optional<ValueGuard> values;
  if (parts_neighbours_) values.emplace(*module_);
  // Only now, or a setting that skips a pass would skip it in our rewrites.
  if (!episode_.settings.empty()) {
    ABSL_RETURN_IF_ERROR(episode_.settings.ApplyTo(
        module_->mutable_config().mutable_debug_options()));
  }
  if (values.has_value()) {
    const int64_t unshielded = module_->instruction_count();
    ABSL_RETURN_IF_ERROR(values->Shield());
    ABSL_RETURN_IF_ERROR(ShieldUpdates(*module_));
    episode_.rewrote_module |= module_->instruction_count() != unshielded;
  }
  return GrowsTrees() ? GrowOtherTrees(*module_) : absl::OkStatus();
}

bool EpisodeState::SettlingRewrites() const {
  return parts_neighbours_ || GrowsTrees();
}

bool EpisodeState::GrowsTrees() const {
  return needs_trees_ && !absl::c_linear_search(episode_.actions, kSkipTrees);
}

absl::Status EpisodeState::OrderKernels(Chooser choose) {
  if (!options_->lowers || !has_sites_) return absl::OkStatus();
  return Watched(
      [&](Chooser watched) -> absl::Status {
        auto lowered = problem_->lower(module_->Clone(""));
        // The caller meets the same error, and knows whom to blame for it.
        if (!lowered.ok()) return absl::OkStatus();
        ABSL_RETURN_IF_ERROR(WalkKernels(**lowered, watched));
        episode_.lowered = *std::move(lowered);
        return absl::OkStatus();
      },
      choose);
}

int EpisodeState::IndexOf(absl::string_view name) const {
  const std::vector<std::string>& names = problem_->schema.actions();
  const auto found = absl::c_find(names, name);
  return found == names.end() ? kStop : found - names.begin();
}

bool EpisodeState::Allows(int index) const {
  const Action& action = problem_->actions[index];
  if (is_out_of_scope_ || ClashesWithLibrary(action.name, episode_) ||
      spent_[index] || absl::c_linear_search(options_->forbidden, index)) {
    return false;
  }
  return action.applies(census_) && !(keeps_parallelism_ && action.serializes &&
                                      action.serializes(census_));
}

bool EpisodeState::AllowsAtSite(const Choice& choice) const {
  const auto is_barred = [&](absl::string_view name) {
    const int index = IndexOf(name);
    const Action& action = problem_->actions[index];
    return index == kStop || ClashesWithLibrary(name, episode_) ||
           absl::c_linear_search(options_->forbidden, index) ||
           (action.is_setting() &&
            AlreadyChosen(action.setting, module_->config().debug_options()));
  };
  return !is_barred(choice.action) &&
         absl::c_none_of(choice.settings, is_barred) &&
         !(keeps_parallelism_ && choice.serializes) &&
         (choice.apply || !spent_[IndexOf(choice.action)]);
}

void EpisodeState::ObserveModule() {
  census_ = Census::Take(*module_);
  const Profile profile = Profile::Of(*module_);
  const std::vector<ModuleFeature>& features = ModuleFeatures();
  for (size_t i = 0; i < features.size(); ++i) {
    observation_.Set(problem_->module_feature_offsets[i],
                     std::min(features[i].compute(profile), 1e30));
  }
}

absl::StatusOr<bool> EpisodeState::Apply(int index) {
  const Action& action = problem_->actions[index];
  episode_.actions.push_back(action.name);
  episode_.descriptions.push_back(action.description);
  observation_.Set(problem_->actions_taken_offset, ++times_taken_[index],
                   index);
  if (action.is_setting()) {
    AddSetting(action);
    return true;
  }
  if (module_->has_schedule()) {
    return absl::FailedPreconditionError(
        "the module has a schedule, so it is past rewriting; use the module "
        "from before XLA's optimisations");
  }
  if (action.is_at_kernels) {
    spent_[index] = true;
    return kernel_steps_.insert(index).second;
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
                        action.is_at_sites ? WalkSites(*module_, everywhere)
                                           : RunShielded(action, *module_));
  episode_.rewrite_secs += absl::ToDoubleSeconds(absl::Now() - start);
  ABSL_RETURN_IF_ERROR(AfterRewrite(changed));
  spent_[index] = true;
  return changed;
}

const Choice* EpisodeState::WithSettings(const Choice& choice) {
  for (absl::string_view name : choice.settings) {
    AddSetting(problem_->actions[IndexOf(name)]);
    needs_trees_ |= name == kSkipTrees;
  }
  return &choice;
}

void EpisodeState::AddSetting(const Action& action) {
  episode_.settings.Add(action.setting);
  parts_neighbours_ |= action.parts_neighbours && !is_out_of_scope_;
  KeepNanInClamps();
  if (!action.companion.flag.empty()) episode_.settings.Add(action.companion);
  const std::string key = action.setting.Key();
  for (size_t i = 0; i < spent_.size(); ++i) {
    const Setting& other = problem_->actions[i].setting;
    if (other.flag == action.setting.flag && other.Key() == key)
      spent_[i] = true;
  }
}

// A rewrite can make a module one on which an earlier setting would be masked.
// Unrolling does so by making a chain of stencils.
void EpisodeState::WithdrawUnsafeSettings(const Census& before) {
  for (const Action& action : problem_->actions) {
    if (!CanBecomeUnsafe(action.name) || !action.applies(before) ||
        action.applies(census_))
      continue;
    episode_.settings.Remove(action.setting);
    if (!action.companion.flag.empty())
      episode_.settings.Remove(action.companion);
  }
}

// With this flag on, as it is outside JAX, whether a clamp keeps a NaN depends
// on which of XLA's emitters gets its kernel.
void EpisodeState::KeepNanInClamps() {
  if (census_.may_clamp_floats &&
      module_->config().debug_options().xla_cpu_enable_fast_min_max()) {
    episode_.settings.Add({"xla_cpu_enable_fast_min_max", "false",
                           /*is_list_item=*/false, /*acts_on_codegen=*/true});
  }
}

absl::Status EpisodeState::AfterRewrite(bool changed) {
  if (module_->instruction_count() > most_instructions_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("it blew the module up to ", module_->instruction_count(),
                     " instructions"));
  }
  if (!changed) return absl::OkStatus();
  episode_.rewrote_module = true;
  const Census before = census_;
  ObserveModule();
  WithdrawUnsafeSettings(before);
  KeepNanInClamps();
  for (size_t i = 0; i < spent_.size(); ++i) {
    const Action& action = problem_->actions[i];
    if (action.is_rewrite() && !action.is_at_kernels) spent_[i] = false;
  }
  return absl::OkStatus();
}

// A host may think for as long as it likes, so `choose` is not watched.
absl::Status EpisodeState::Watched(
    absl::FunctionRef<absl::Status(Chooser)> walk, Chooser choose) {
  static const auto* const walking =
      new Action{"at the sites", "", nullptr, {}, {}};
  const absl::Time start = absl::Now();
  const auto watch = [&](const Action* action) {
    if (options_->on_action) options_->on_action(action);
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

}  // namespace xla_ml
