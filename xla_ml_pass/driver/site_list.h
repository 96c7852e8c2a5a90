#ifndef XLA_ML_PASS_DRIVER_SITE_LIST_H_
#define XLA_ML_PASS_DRIVER_SITE_LIST_H_

#include <memory>
#include <optional>
#include <vector>

#include "xla_ml_pass/actions/action.h"
#include "xla_ml_pass/driver/site_keys.h"
#include "xla_ml_pass/policy/site_features.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// An action that a site offers, with the site as that action's finder saw it.
struct Choice {
  int action;
  Site site;
};

// One decision to make.
struct Visit {
  // Among the sites of its kind; -1 for the module, which offers every action.
  int number = -1;
  std::vector<Choice> choices = {};
  SiteFeatures features = {};
  // Too small a part of the program to ask a policy about.
  bool is_minor = false;
  const SiteKeys* keys = nullptr;
  const Weights* weights = nullptr;

  bool is_module() const { return number < 0; }
  // What a policy sees of rivals: the first one's site, with all their regions.
  Site Joined() const;
  // Null if it does not offer the action.
  const Site* SiteOf(int action) const;
  // Whether `step` names this site, by its key or else by its number.
  bool IsMeantBy(const Step& step) const;
};

// The sites of one kind, in the order in which they are decided.
class SiteList {
 public:
  // The module, as its one site.
  SiteList();
  SiteList(const ActionTable& actions, SiteKind kind, const Scene& scene);
  ~SiteList();

  // Null at the end.
  const Visit* Next();

  // The site that was visited last was rewritten.
  void NoteRewrite();

 private:
  void DescribeSite(Visit& visit) const;

  const ActionTable* actions_ = nullptr;
  xla::HloModule* module_ = nullptr;
  SiteKind kind_ = {};
  std::vector<Visit> visits_;
  size_t next_ = 0;
  std::optional<SiteKeys> keys_;
  std::unique_ptr<Weights> weights_;
  int64_t weighed_instructions_ = 0;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_SITE_LIST_H_
