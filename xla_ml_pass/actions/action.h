#ifndef XLA_ML_PASS_ACTIONS_ACTION_H_
#define XLA_ML_PASS_ACTIONS_ACTION_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xla_ml_pass/actions/pass_registry.h"
#include "xla_ml_pass/analysis/census.h"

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

struct Rewrite;

// What a step of a plan does: run XLA's passes, make one of our rewrites,
// choose a setting, or `stop`.
struct Action {
  std::string name;
  std::string description;
  // False where the action would do nothing, or would cost precision.
  Mask applies = Always;

  std::vector<PassFactory> passes = {};
  const Rewrite* rewrite = nullptr;
  Setting setting = {};
  // A second flag that the setting needs, if any.
  Setting companion = {};

  // True where the action could put work on one thread that stock XLA spreads
  // over all. Null if it never does.
  Mask serializes = nullptr;
  // The tuner tries it early.
  bool often_gains = false;

  // Makes the setting a site too, whose region is the instructions that it
  // holds for.
  bool (*bears_on)(const xla::HloInstruction*) = nullptr;
  // The setting changes which operations XLA's simplifier sees side by side.
  bool parts_neighbours = false;
  // It is withdrawn if a later rewrite makes the module one that masks it.
  bool can_become_unsafe = false;
  bool grows_library = false;

  bool is_setting() const { return !setting.flag.empty(); }
  bool is_at_kernels() const;
};

// Plans, logs and policies refer to actions by name; only `stop` has a fixed
// place.
using ActionTable = std::vector<Action>;
inline constexpr int kStop = 0;

Action ActionOf(const Rewrite& rewrite);

// Every action for XLA's CPU back end.
const ActionTable& CpuActions();

// One decision: "cse", or at a site "unroll@2".
struct Step {
  int action = kStop;  // An index into the table.
  // Among the sites of its kind. Without one, a rewrite goes to all of them.
  int site = -1;
  // If there is one, this says which site is meant, whatever its number.
  std::string key = "";

  bool names_site() const { return site >= 0; }
  bool operator==(const Step& other) const {
    return action == other.action && site == other.site;
  }
};

// The error for an unknown action lists similar names.
absl::StatusOr<std::vector<Step>> ParseSteps(
    const ActionTable& table, const std::vector<std::string>& names);

// The size of the table, if it lacks the name.
int IndexOf(const ActionTable& table, absl::string_view name);

std::string NameOf(const ActionTable& table, const Step& step);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ACTIONS_ACTION_H_
