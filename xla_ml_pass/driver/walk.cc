#include "xla_ml_pass/driver/walk.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/driver/shielded.h"
#include "xla_ml_pass/driver/site_list.h"
#include "xla_ml_pass/guards/matched_terms.h"
#include "xla_ml_pass/guards/scope.h"
#include "xla_ml_pass/guards/shields.h"
#include "xla_ml_pass/policy/module_features.h"
#include "xla_ml_pass/rewrites/shared/kernel_order.h"
#include "xla_ml_pass/support/limits.h"

namespace xla_ml {
namespace {

// Inlining can fairly multiply a module, and unrolling can add to a small one.
int64_t MostInstructions(int64_t at_start) { return 20 * at_start + 20'000; }

// A policy has seen nothing like a machine with more than this many times the
// threads that it was trained with.
constexpr int kFamiliarThreadFactor = 2;

constexpr char kAtSites[] = "rewriting the sites";

int64_t ThreadsOf(const xla::HloModule& module) {
  const int64_t threads = module.config().intra_op_parallelism_threads();
  return threads > 0 ? threads : AvailableCores();
}

absl::Status Blame(absl::string_view work, const absl::Status& status) {
  if (status.ok() || absl::IsAborted(status)) return status;
  return absl::AbortedError(absl::StrCat(work, " failed: ", status.message()));
}

absl::Status Build(const Rewrite& rewrite, const Site& site) {
  try {
    return rewrite.build(site);
  } catch (const absl::BadStatusOrAccess& error) {
    return error.status();
  }
}

// An earlier rewrite may have made the anchor, and given it no name.
std::string NameNear(const Site& site) {
  std::string name = site.anchor->metadata().op_name();
  for (size_t i = 0; name.empty() && i < site.region.size(); ++i)
    name = site.region[i]->metadata().op_name();
  return name;
}

// Of those that name the site, the one for its last choice; or else the first
// choice that a step takes at all sites.
const Step* StepFor(const Visit& visit, absl::Span<const Step> steps) {
  const Step *named = nullptr, *everywhere = nullptr;
  for (const Step& step : steps) {
    if (!step.names_site()) {
      if (visit.SiteOf(step.action) &&
          (!everywhere || step.action < everywhere->action))
        everywhere = &step;
    } else if (visit.IsMeantBy(step) &&
               (!named || step.action > named->action)) {
      named = &step;
    }
  }
  return named != nullptr ? named : everywhere;
}

}  // namespace

Walk::Walk(const Problem& problem, const EpisodeOptions& options,
           xla::HloModule& module, int trained_threads)
    : problem_(&problem),
      options_(&options),
      module_(&module),
      most_instructions_(MostInstructions(module.instruction_count())),
      masks_(problem.actions, module, options.forbidden,
             /*keeps_parallelism=*/trained_threads > 0 &&
                 ThreadsOf(module) >
                     int64_t{kFamiliarThreadFactor} * trained_threads),
      observation_(problem.schema),
      times_taken_(problem.actions.size()) {
  observation_.Set(problem.threads_offset, ThreadsOf(module));
  for (const auto& [offset, value] : problem.machine_features)
    observation_.Set(offset, value);
  episode_.note = WhyNoActions(module);
  ComputeModuleFeatures();
}

absl::Status Walk::Ask(Level level, Chooser choose) {
  const auto ask = [&](const Visit& visit,
                       bool is_open) -> absl::StatusOr<Step> {
    if (!is_open) return Step();
    ABSL_ASSIGN_OR_RETURN(int action, choose(observation_));
    if (options_->overrule && !visit.is_module())
      action = options_->overrule(visit, observation_, action);
    return observation_.allows(action) ? Step{action, visit.number} : Step();
  };
  ABSL_RETURN_IF_ERROR(Run(level, ask).status());
  steps_ += level == Level::kModule;
  return absl::OkStatus();
}

absl::StatusOr<bool> Walk::Follow(absl::Span<const Step> steps,
                                  Listener listen) {
  bool has_effect = false;
  std::vector<Step> at_parts;
  for (const Step& step : steps) {
    absl::StatusOr<bool> changed = false;
    if (!step.names_site()) {
      changed = Run(Level::kModule, [&](const Visit& visit, bool) {
        if (IsRefused(step)) return Step();
        listen(visit, observation_, step.action);
        return step;
      });
    } else if (problem_->actions[step.action].is_at_kernels()) {
      kernel_steps_.push_back(step);
      changed = true;
    } else {
      at_parts.push_back(step);
    }
    ABSL_RETURN_IF_ERROR(changed.status());
    has_effect |= *changed;
    ++steps_;
    if (!at_parts.empty() &&
        (&step == &steps.back() || !(&step + 1)->names_site())) {
      observation_.Set(problem_->step_offset, steps_);
      ABSL_ASSIGN_OR_RETURN(const bool found,
                            FollowAt(Level::kParts, at_parts, listen));
      has_effect |= found;
      at_parts.clear();
    }
  }
  return has_effect;
}

absl::StatusOr<bool> Walk::FollowAt(Level level, absl::Span<const Step> steps,
                                    Listener listen) {
  std::vector<Step> followed;
  const auto follow = [&](const Visit& visit, bool is_open) {
    const Step* step = StepFor(visit, steps);
    if (step || is_open)
      listen(visit, observation_, step ? step->action : kStop);
    if (step == nullptr) return Step();
    followed.push_back(*step);
    if (IsRefused(*step)) return Step();
    return Step{step->action, step->names_site() ? visit.number : -1};
  };
  ABSL_RETURN_IF_ERROR(Run(level, follow).status());
  for (const Step& step : steps) {
    if (step.names_site() && !absl::c_linear_search(followed, step))
      episode_.without_site.push_back(NameOf(problem_->actions, step));
  }
  return !followed.empty();
}

absl::StatusOr<bool> Walk::Run(Level level, Decider decide) {
  if (level == Level::kParts) return RunOnParts(decide);
  if (level == Level::kKernels) return RunOnKernels(decide);
  ABSL_ASSIGN_OR_RETURN(const Taken taken, DecideEach(SiteList(), decide));
  return !taken.empty();
}

absl::StatusOr<bool> Walk::RunOnParts(Decider decide) {
  episode_.note = WhyNoSites(*module_);
  if (!episode_.note.empty()) return false;
  Announce(kAtSites);
  absl::StatusOr<Draft> draft = Draft::Of(*module_);
  ABSL_RETURN_IF_ERROR(Blame("simplifying the module", draft.status()));
  bool rewrote = options_->keeps_draft;
  for (int kind = 0; kind < static_cast<int>(SiteKind::kKernels); ++kind) {
    ABSL_ASSIGN_OR_RETURN(
        const Taken taken,
        DecideEach({problem_->actions, SiteKind{kind}, {draft->module()}},
                   decide));
    if (taken.empty()) continue;
    rewrote = true;
    const bool simplifies = absl::c_any_of(taken, [](auto* action) {
      return action->rewrite && action->rewrite->needs_simplifying;
    });
    ABSL_RETURN_IF_ERROR(
        Blame(absl::StrCat("simplifying after '", taken.back()->name, "'"),
              draft->CleanUp(simplifies)));
  }
  if (rewrote) {
    ABSL_RETURN_IF_ERROR(Blame(kAtSites, draft->CopyInto(*module_)));
    ABSL_RETURN_IF_ERROR(Blame(kAtSites, NoteRewrite()));
  }
  Announce("");
  return rewrote;
}

absl::StatusOr<bool> Walk::RunOnKernels(Decider decide) {
  if (given_lowered_ != nullptr) {
    ABSL_RETURN_IF_ERROR(Order(*given_lowered_, decide));
    return true;
  }
  episode_.wants_kernels = has_sites_ && !options_->lowers;
  if (!options_->lowers || !has_sites_) return false;
  Announce(kAtSites);
  auto lowered = problem_->lower(module_->Clone(""));
  // If that failed, the caller meets the same error, and knows whom to blame.
  if (lowered.ok()) {
    ABSL_RETURN_IF_ERROR(Order(**lowered, decide));
    episode_.lowered = *std::move(lowered);
  }
  Announce("");
  return lowered.ok();
}

absl::Status Walk::Order(xla::HloModule& lowered, Decider decide) {
  const auto order = KernelOrder::Of(lowered);
  ABSL_RETURN_IF_ERROR(Blame("scheduling the kernels", order.status()));
  ABSL_RETURN_IF_ERROR(
      DecideEach(
          {problem_->actions, SiteKind::kKernels, {lowered, order->get()}},
          decide)
          .status());
  return Blame("ordering the kernels", (*order)->Hold());
}

// Every decision of every episode is made in this loop. It returns the actions
// that changed something.
absl::StatusOr<Walk::Taken> Walk::DecideEach(SiteList sites, Decider decide) {
  Taken taken;
  bool has_outlined = false;
  while (const Visit* visit = sites.Next()) {
    const bool is_open = Observe(*visit);
    // A host may think for as long as it likes.
    Announce("");
    ABSL_ASSIGN_OR_RETURN(const Step step, decide(*visit, is_open));
    if (step.action != kStop) {
      const Action& action = problem_->actions[step.action];
      const std::string work = absl::StrCat("action '", action.name, "'");
      Announce(work);
      if (!visit->is_module() && action.rewrite && action.rewrite->outlines &&
          !std::exchange(has_outlined, true)) {
        ABSL_RETURN_IF_ERROR(
            Blame(work, BufferMatchedTerms(
                            *visit->SiteOf(step.action)->anchor->GetModule())));
      }
      const absl::StatusOr<bool> changed =
          visit->is_module() ? TakeOnModule(step.action) : TakeAt(*visit, step);
      ABSL_RETURN_IF_ERROR(Blame(work, changed.status()));
      if (*changed) {
        taken.push_back(&action);
        sites.NoteRewrite();
      }
    }
    Announce(visit->is_module() ? "" : kAtSites);
  }
  return taken;
}

const Observation& Walk::ObserveModule() {
  Observe(Visit());
  return observation_;
}

// Returns whether a policy would be asked.
bool Walk::Observe(const Visit& visit) {
  const std::vector<double>& features = visit.features.values;
  observation_.Set(problem_->site_offset, visit.number + 1);
  for (size_t i = 0; i < problem_->site_feature_offsets.size(); ++i) {
    observation_.Set(problem_->site_feature_offsets[i],
                     features.empty() ? 0 : features[i]);
  }
  for (size_t i = 0; i < problem_->actions.size(); ++i)
    observation_.Allow(
        i, i == kStop || (visit.is_module() && masks_.AllowsOnModule(i)));
  if (visit.is_module()) observation_.Set(problem_->step_offset, steps_);
  bool has_choice = visit.is_module();
  for (const Choice& choice : visit.choices) {
    if (!masks_.AllowsAt(choice.site, {choice.action, visit.number})) continue;
    observation_.Allow(choice.action, true);
    has_choice = true;
  }
  return has_choice && !visit.is_minor;
}

absl::StatusOr<bool> Walk::TakeOnModule(int index) {
  const Action& action = problem_->actions[index];
  Record({index}, action.description);
  observation_.Set(problem_->actions_taken_offset, ++times_taken_[index],
                   index);
  if (action.is_setting()) {
    AddSetting(index);
    return true;
  }
  if (module_->has_schedule()) {
    return absl::FailedPreconditionError(
        "the module has a schedule, so it is past rewriting; use the module "
        "from before XLA's optimisations");
  }
  bool changed = false;
  if (action.is_at_kernels()) {
    changed = times_taken_[index] == 1;
    kernel_steps_.push_back({index});
  } else if (action.rewrite != nullptr) {
    ABSL_ASSIGN_OR_RETURN(changed, FollowAt(Level::kParts, {{index}}, Ignore));
  } else {
    ABSL_ASSIGN_OR_RETURN(changed, RunShielded(action, *module_));
    if (changed) ABSL_RETURN_IF_ERROR(NoteRewrite());
  }
  masks_.NoteTaken(index);
  return changed;
}

absl::StatusOr<bool> Walk::TakeAt(const Visit& visit, const Step& step) {
  const Action& action = problem_->actions[step.action];
  const Site& site = *visit.SiteOf(step.action);
  if (step.names_site()) {
    Record({step.action, step.site, visit.keys->Of(site)},
           action.is_setting() ? action.description
                               : absl::StrCat(visit.features.description, ": ",
                                              action.description),
           action.is_setting()
               ? Place()
               : Place{NameNear(site), visit.features.time_share});
  }
  for (absl::string_view name : site.settings) {
    const int setting = IndexOf(problem_->actions, name);
    AddSetting(setting);
    brought_settings_[step.action].push_back(setting);
  }
  if (action.is_setting()) {
    // It too can change which kernels compute a value.
    xla::HloModule& draft = *site.anchor->GetModule();
    const int64_t unbuffered = draft.instruction_count();
    ABSL_RETURN_IF_ERROR(BufferMatchedTerms(draft));
    return draft.instruction_count() != unbuffered;
  }
  ABSL_RETURN_IF_ERROR(Build(*action.rewrite, site));
  return true;
}

bool Walk::IsRefused(const Step& step) {
  if (!options_->heeds_masks || observation_.allows(step.action)) return false;
  const std::string reason = absl::StrCat(
      NameOf(problem_->actions, step),
      " was dropped, because it does not suit this program, its flags or this "
      "processor");
  if (!absl::c_linear_search(episode_.dropped, reason))
    episode_.dropped.push_back(reason);
  return true;
}

void Walk::Record(Step step, std::string description, Place place) {
  episode_.places.push_back(std::move(place));
  episode_.actions.push_back(NameOf(problem_->actions, step));
  episode_.steps.push_back(std::move(step));
  episode_.descriptions.push_back(std::move(description));
}

void Walk::AddSetting(int index) {
  const Action& action = problem_->actions[index];
  episode_.settings.Add(action.setting);
  if (!action.companion.flag.empty()) episode_.settings.Add(action.companion);
  parts_neighbours_ |= action.parts_neighbours && !masks_.is_out_of_scope();
  KeepNanInClamps();
  masks_.NoteTaken(index);
}

// With this flag on, as it is outside JAX, whether a clamp keeps a NaN depends
// on which of XLA's emitters gets its kernel.
void Walk::KeepNanInClamps() {
  if (masks_.census().may_clamp_floats &&
      module_->config().debug_options().xla_cpu_enable_fast_min_max()) {
    episode_.settings.Add({"xla_cpu_enable_fast_min_max", "false",
                           /*is_list_item=*/false, /*acts_on_codegen=*/true});
  }
}

absl::Status Walk::NoteRewrite() {
  if (module_->instruction_count() > most_instructions_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("it blew the module up to ", module_->instruction_count(),
                     " instructions"));
  }
  episode_.rewrote_module = true;
  const Census before = masks_.census();
  masks_.NoteRewrite(*module_);
  // Unrolling, for one, can make a chain of stencils that masks a setting.
  for (const Action& action : problem_->actions) {
    if (action.can_become_unsafe && action.applies(before) &&
        !action.applies(masks_.census())) {
      episode_.settings.Remove(action.setting);
      episode_.settings.Remove(action.companion);
    }
  }
  KeepNanInClamps();
  ComputeModuleFeatures();
  return absl::OkStatus();
}

void Walk::ComputeModuleFeatures() {
  const Profile profile = Profile::Of(*module_);
  const std::vector<ModuleFeature>& features = ModuleFeatures();
  for (size_t i = 0; i < features.size(); ++i) {
    observation_.Set(problem_->module_feature_offsets[i],
                     std::min(features[i].compute(profile), 1e30));
  }
}

absl::Status Walk::Settle() {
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
  for (const Rewrite* rewrite : RewritesToMend())
    ABSL_RETURN_IF_ERROR(rewrite->mend(*module_));
  return absl::OkStatus();
}

bool Walk::SettlingRewrites() const {
  return parts_neighbours_ || !RewritesToMend().empty();
}

std::vector<const Rewrite*> Walk::RewritesToMend() const {
  std::vector<const Rewrite*> rewrites;
  for (const auto& [index, settings] : brought_settings_) {
    const Rewrite* rewrite = problem_->actions[index].rewrite;
    if (rewrite && rewrite->mend &&
        absl::c_any_of(settings, [&](int i) { return times_taken_[i] == 0; })) {
      rewrites.push_back(rewrite);
    }
  }
  return rewrites;
}

absl::Status Walk::Finish(Listener listen) {
  ABSL_RETURN_IF_ERROR(Settle());
  if (kernel_steps_.empty()) return absl::OkStatus();
  episode_.wants_kernels = !options_->lowers;
  if (!options_->lowers) return absl::OkStatus();
  observation_.Set(problem_->step_offset, steps_);
  return FollowAt(Level::kKernels, kernel_steps_, listen).status();
}

void Walk::Announce(absl::string_view work) const {
  if (options_->on_work) options_->on_work(work);
}

}  // namespace xla_ml
