#include "xla_ml_pass/frontends/env/position.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_module.h"

namespace xla_ml {
namespace {

const EpisodeOptions& Options() {
  static const auto* const options = [] {
    auto* options = new EpisodeOptions;
    options->lowers = true;
    return options;
  }();
  return *options;
}

}  // namespace

void Position::Node::OwnModule() {
  if (module.use_count() == 1) return;
  module = module->Clone("");
  walk.MoveTo(*module);
}

absl::StatusOr<Position> Position::Start(const Problem& problem,
                                         std::shared_ptr<Benchmark> benchmark) {
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<xla::HloModule> module,
                        benchmark->Load());
  Walk walk(problem, Options(), *module, /*trained_threads=*/0);
  walk.ObserveModule();
  return Position(problem, std::move(benchmark), {module, std::move(walk)});
}

Position::Position(const Problem& problem, std::shared_ptr<Benchmark> benchmark,
                   Node start)
    : problem_(&problem),
      benchmark_(std::move(benchmark)),
      now_(std::move(start)),
      derived_(std::make_shared<Derived>()) {}

absl::StatusOr<Position::Outcome> Position::Take(const std::vector<Step>& steps,
                                                 bool forces) {
  Outcome outcome;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    const Action& action = problem_->actions[step.action];
    outcome.was_taken.push_back(
        step.names_site() || (step.action != kStop &&
                              (forces || observation().allows(step.action))));
    if (!outcome.was_taken.back()) continue;
    bool changed = false;
    if (step.names_site()) {
      if (!before_sites_.has_value()) before_sites_ = now_;
      site_steps_.push_back(step);
      outcome.had_effect |= action.is_at_kernels();
      if (i + 1 < steps.size() && steps[i + 1].names_site()) continue;
      ABSL_ASSIGN_OR_RETURN(changed, FollowSiteSteps());
    } else {
      before_sites_.reset();
      site_steps_.clear();
      if (!action.is_setting() && !action.is_at_kernels()) now_.OwnModule();
      ABSL_ASSIGN_OR_RETURN(changed, now_.walk.Follow({step}));
    }
    now_.walk.ObserveModule();
    outcome.had_effect |= changed;
  }
  if (outcome.had_effect) derived_ = std::make_shared<Derived>();
  return outcome;
}

absl::StatusOr<bool> Position::FollowSiteSteps() {
  const std::vector<std::string> taken = episode().actions;
  now_ = *before_sites_;
  now_.OwnModule();
  ABSL_RETURN_IF_ERROR(now_.walk.Follow(site_steps_).status());
  return episode().actions != taken;
}

absl::Status Position::ListSites(Level level, Walk::Listener listen) const {
  const bool at_parts = level == Level::kParts;
  Node node = at_parts ? before_sites_.value_or(now_) : now_;
  node.OwnModule();
  if (!at_parts) ABSL_RETURN_IF_ERROR(node.walk.Settle());
  return node.walk
      .FollowAt(level, at_parts ? site_steps_ : node.walk.kernel_steps(),
                listen)
      .status();
}

absl::StatusOr<const xla::HloModule*> Position::Rewritten() {
  if (!now_.walk.SettlingRewrites()) return now_.module.get();
  if (derived_->rewritten == nullptr) {
    ModulePtr module = now_.module->Clone("");
    Walk walk = now_.walk;
    walk.MoveTo(*module);
    ABSL_RETURN_IF_ERROR(walk.Settle());
    derived_->rewritten = std::move(module);
  }
  return derived_->rewritten.get();
}

absl::StatusOr<const Program*> Position::Lowered() {
  if (derived_->lowered.module == nullptr) {
    // A clone need not lower to the very program that the input does.
    ABSL_ASSIGN_OR_RETURN(ModulePtr module, episode().rewrote_module
                                                ? now_.module->Clone("")
                                                : benchmark_->Load());
    Walk walk = now_.walk;
    walk.MoveTo(*module);
    ABSL_RETURN_IF_ERROR(walk.Finish());
    ABSL_ASSIGN_OR_RETURN(
        derived_->lowered,
        LowerAfter(*problem_, walk.episode(), std::move(module)));
  }
  return &derived_->lowered;
}

}  // namespace xla_ml
