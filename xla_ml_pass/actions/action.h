#ifndef XLA_ML_PASS_ACTIONS_ACTION_H_
#define XLA_ML_PASS_ACTIONS_ACTION_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "xla_ml_pass/actions/census.h"
#include "xla_ml_pass/actions/pass_registry.h"

namespace xla_ml {

// A change to how XLA's own lowering runs: one value for one XLA flag.
struct Setting {
  std::string flag;
  std::string value;
  // The flag takes a comma-separated list, and `value` is one item of it.
  bool is_list_item = false;
  // It acts after the HLO passes, so the final module does not show it.
  bool acts_on_codegen = false;

  // Settings with the same key exclude each other.
  std::string Key() const;
};

// One step of a plan: a rewrite (it has `passes`), a setting, or `stop`.
struct Action {
  std::string name;
  std::string description;
  // False where the action would do nothing, or would cost precision.
  bool (*applies)(const Census&);
  std::vector<PassFactory> passes;
  Setting setting;
  // A second flag that the setting needs, if any.
  Setting companion = {};
  // True where the action could put work on one thread that stock XLA spreads
  // over all. Null if it never does.
  bool (*serializes)(const Census&) = nullptr;

  // It is one of our own rewrites. Named without a site, it goes to all of
  // them.
  bool is_at_sites = false;
  // Its sites are the kernels that XLA's passes leave, so it acts after those.
  bool is_at_kernels = false;

  // The setting changes which operations XLA's simplifier sees side by side.
  bool parts_neighbours = false;

  bool is_rewrite() const { return !passes.empty() || is_at_sites; }
  bool is_setting() const { return !setting.flag.empty(); }
};

// Plans, logs and policies refer to actions by name; only `stop` has a fixed
// place.
using ActionTable = std::vector<Action>;
inline constexpr int kStop = 0;

// Every action for XLA's CPU back end.
const ActionTable& CpuActions();

// "name@N" is an action at the Nth site of its kind. As a number it is the
// action's index, plus N + 1 strides.
inline constexpr int kSiteStride = 1 << 10;
inline int AtSite(int action, int site) {
  return action + (site + 1) * kSiteStride;
}
inline bool NamesSite(int step) { return step >= kSiteStride; }

// Looks actions up by name. The error for an unknown one lists similar names.
absl::StatusOr<std::vector<int>> FindActions(
    const ActionTable& table, const std::vector<std::string>& names);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ACTIONS_ACTION_H_
