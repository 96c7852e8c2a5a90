#ifndef XLA_ML_PASS_DRIVER_ACTION_MASKS_H_
#define XLA_ML_PASS_DRIVER_ACTION_MASKS_H_

#include <vector>

#include "xla_ml_pass/actions/action.h"

namespace xla {
class HloModule;
}  // namespace xla

namespace xla_ml {

struct Site;

// What a policy or an agent may still choose in an episode. A plan that is
// replayed ignores this.
class ActionMasks {
 public:
  // `keeps_parallelism` masks what could put work on fewer threads.
  ActionMasks(const ActionTable& actions, const xla::HloModule& module,
              std::vector<Step> forbidden, bool keeps_parallelism);

  bool AllowsOnModule(int index) const;
  bool AllowsAt(const Site& site, const Step& step) const;

  // These keep it up to date.
  void NoteRewrite(const xla::HloModule& module);
  void NoteTaken(int index);

  const Census& census() const { return census_; }
  bool is_out_of_scope() const { return is_out_of_scope_; }

 private:
  bool IsBarred(int index) const;

  const ActionTable* actions_;
  std::vector<Step> forbidden_;
  bool keeps_parallelism_;
  bool is_out_of_scope_;
  bool has_grown_library_ = false;
  Census census_;
  // Settings that the user's own flags decide.
  std::vector<bool> is_users_;
  // Settings that are decided, and rewrites that ran on the module as it is.
  std::vector<bool> is_spent_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_ACTION_MASKS_H_
