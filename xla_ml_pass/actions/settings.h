#ifndef XLA_ML_PASS_ACTIONS_SETTINGS_H_
#define XLA_ML_PASS_ACTIONS_SETTINGS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "xla_ml_pass/actions/action.h"

namespace xla {
class DebugOptions;
}  // namespace xla

namespace xla_ml {

// The settings of one plan. The order in which they came makes no difference,
// except that a setting replaces an earlier one with the same key.
class Settings {
 public:
  void Add(const Setting& setting) { by_key_[setting.Key()] = setting; }
  void Remove(const Setting& setting) { by_key_.erase(setting.Key()); }
  bool empty() const { return by_key_.empty(); }

  // In XLA_FLAGS syntax.
  std::string XlaFlags() const;

  // Only the flags whose effect the final module does not show.
  std::string CodegenFlags() const;

  // Goes through XLA's flag parser, so XlaFlags() says exactly what was done.
  absl::Status ApplyTo(xla::DebugOptions& options) const;

 private:
  std::vector<std::string> Flags(bool codegen_only) const;

  std::map<std::string, Setting> by_key_;
};

// Whether `options` already decide what `setting` would. A policy leaves the
// user's own choices alone.
bool AlreadyChosen(const Setting& setting, const xla::DebugOptions& options);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ACTIONS_SETTINGS_H_
