#include "xla_ml_pass/driver/action_masks.h"

#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/actions/settings.h"
#include "xla_ml_pass/guards/scope.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

ActionMasks::ActionMasks(const ActionTable& actions,
                         const xla::HloModule& module,
                         std::vector<Step> forbidden, bool keeps_parallelism)
    : actions_(&actions),
      forbidden_(std::move(forbidden)),
      keeps_parallelism_(keeps_parallelism),
      is_out_of_scope_(!WhyNoActions(module).empty()),
      census_(Census::Take(module)),
      is_spent_(actions.size()) {
  for (const Action& action : actions) {
    is_users_.push_back(
        action.is_setting() &&
        AlreadyChosen(action.setting, module.config().debug_options()));
  }
}

bool ActionMasks::AllowsOnModule(int index) const {
  const Action& action = (*actions_)[index];
  return !is_out_of_scope_ && !IsBarred(index) && !is_spent_[index] &&
         action.applies(census_) &&
         !(keeps_parallelism_ && action.serializes &&
           action.serializes(census_));
}

bool ActionMasks::AllowsAt(const Site& site, const Step& step) const {
  const auto is_barred = [&](absl::string_view setting) {
    return IsBarred(IndexOf(*actions_, setting));
  };
  const Action& action = (*actions_)[step.action];
  return !IsBarred(step.action) && !absl::c_linear_search(forbidden_, step) &&
         absl::c_none_of(site.settings, is_barred) &&
         !(keeps_parallelism_ && site.serializes) &&
         (!action.is_setting() ||
          (!is_spent_[step.action] && action.applies(census_)));
}

void ActionMasks::NoteRewrite(const xla::HloModule& module) {
  census_ = Census::Take(module);
  for (size_t i = 0; i < is_spent_.size(); ++i) {
    const Action& action = (*actions_)[i];
    if (!action.is_setting() && !action.is_at_kernels()) is_spent_[i] = false;
  }
}

void ActionMasks::NoteTaken(int index) {
  const Action& action = (*actions_)[index];
  has_grown_library_ |= action.grows_library;
  is_spent_[index] = true;
  if (!action.is_setting()) return;
  const std::string key = action.setting.Key();
  for (size_t i = 0; i < is_spent_.size(); ++i) {
    const Setting& other = (*actions_)[i].setting;
    if (other.flag == action.setting.flag && other.Key() == key)
      is_spent_[i] = true;
  }
}

bool ActionMasks::IsBarred(int index) const {
  const Rewrite* rewrite = (*actions_)[index].rewrite;
  return is_users_[index] || absl::c_linear_search(forbidden_, Step{index}) ||
         (has_grown_library_ && rewrite != nullptr && rewrite->shuns_library);
}

}  // namespace xla_ml
