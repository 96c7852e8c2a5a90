#ifndef XLA_ML_PASS_FRONTENDS_ACTION_INFO_H_
#define XLA_ML_PASS_FRONTENDS_ACTION_INFO_H_

#include "xla_ml_pass/actions/action.h"
#include "xla_ml_pass/frontends/messages.h"

namespace xla_ml {

inline std::vector<message::ActionInfo> DescribeActions(
    absl::Span<const Action> actions) {
  std::vector<message::ActionInfo> infos;
  for (const Action& action : actions) {
    infos.push_back({.name = action.name,
                     .description = action.description,
                     .setting_key = action.setting.Key(),
                     .is_at_sites = action.rewrite != nullptr,
                     .is_at_kernels = action.is_at_kernels(),
                     .may_serialize = action.serializes != nullptr,
                     .often_gains = action.often_gains});
  }
  return infos;
}

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_ACTION_INFO_H_
