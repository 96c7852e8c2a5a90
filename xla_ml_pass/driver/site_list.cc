#include "xla_ml_pass/driver/site_list.h"

#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/analysis/kernel_loops.h"
#include "xla_ml_pass/rewrites/shared/kernel_order.h"

namespace xla_ml {
namespace {

constexpr double kLeastTimeShare = 0.002;
constexpr double kLeastMemoryShare = 0.25;
constexpr double kLeastKernelMemoryShare = 0.03;
// Keeps the walk linear in the module: past it, estimates are not made again.
constexpr int64_t kMostWeighedInstructions = 60'000;

// The actions up to this one number their sites together, in the order of the
// program. A later one numbers those that it alone finds after them, so that it
// changes the meaning of no ACTION@N.
constexpr char kLastNumberedTogether[] = "run-again";

// It became a site after settings that follow it in the table.
constexpr char kLateSetting[] = "no-library-reduce";

std::vector<Visit> FindSettings(const ActionTable& actions,
                                xla::HloModule& module) {
  std::vector<Visit> visits;
  for (int i = 0; i < static_cast<int>(actions.size()); ++i) {
    if (actions[i].bears_on == nullptr) continue;
    const Instructions region = Matching(module, actions[i].bears_on);
    if (region.empty()) continue;
    const Site site{.anchor = Largest(region),
                    .region = region,
                    .serializes = actions[i].serializes != nullptr,
                    .settings = {actions[i].name},
                    .spans_module = true};
    visits.push_back({.choices = {{i, site}}});
  }
  std::stable_partition(visits.begin(), visits.end(), [&](const Visit& visit) {
    return actions[visit.choices[0].action].name != kLateSetting;
  });
  return visits;
}

std::vector<Visit> FindRewrites(const ActionTable& actions, SiteKind kind,
                                const Scene& scene) {
  absl::flat_hash_map<const Instruction*, std::vector<Choice>> found;
  for (int i = 0; i < static_cast<int>(actions.size()); ++i) {
    const Rewrite* rewrite = actions[i].rewrite;
    if (rewrite == nullptr || rewrite->kind != kind) continue;
    // A kernel that an earlier step made can hold no new dot or scatter. The
    // first rewrites make none, and stored plans count their sites there.
    const bool enters_kernels = i <= IndexOf(actions, kLastNumberedTogether);
    for (Site& site : rewrite->find(scene)) {
      if (enters_kernels || !IsInOneKernel(*site.anchor))
        found[site.anchor].push_back({i, std::move(site)});
    }
  }
  std::vector<Visit> visits;
  const auto add = [&](const Instruction* anchor) {
    if (auto node = found.extract(anchor))
      visits.push_back({.choices = std::move(node.mapped())});
  };
  if (scene.kernels != nullptr) {
    for (const Site& site : scene.kernels->sites()) add(site.anchor);
  }
  if (!found.empty())
    absl::c_for_each(Within(*scene.module.entry_computation()), add);
  return visits;
}

void Number(const ActionTable& actions, std::vector<Visit>& visits) {
  const int together = IndexOf(actions, kLastNumberedTogether);
  std::vector<Visit*> order;
  for (Visit& visit : visits) order.push_back(&visit);
  absl::c_stable_sort(order, [&](const Visit* a, const Visit* b) {
    return std::max(a->choices[0].action, together) <
           std::max(b->choices[0].action, together);
  });
  for (size_t i = 0; i < order.size(); ++i) order[i]->number = i;
}

}  // namespace

Site Visit::Joined() const {
  Site joined = choices[0].site;
  for (size_t i = 1; i < choices.size(); ++i) {
    const Instructions& region = choices[i].site.region;
    if (region == joined.region) continue;
    const absl::flat_hash_set<Instruction*> has(joined.region.begin(),
                                                joined.region.end());
    absl::c_copy_if(region, std::back_inserter(joined.region),
                    [&](Instruction* x) { return !has.contains(x); });
  }
  return joined;
}

const Site* Visit::SiteOf(int action) const {
  for (const Choice& choice : choices) {
    if (choice.action == action) return &choice.site;
  }
  return nullptr;
}

bool Visit::IsMeantBy(const Step& step) const {
  const Site* site = SiteOf(step.action);
  return site != nullptr && (step.key.empty() ? step.site == number
                                              : keys->Names(step.key, *site));
}

SiteList::SiteList() : visits_(1) {}

SiteList::SiteList(const ActionTable& actions, SiteKind kind,
                   const Scene& scene)
    : actions_(&actions),
      module_(&scene.module),
      kind_(kind),
      visits_(kind == SiteKind::kSettings
                  ? FindSettings(actions, scene.module)
                  : FindRewrites(actions, kind, scene)) {
  if (visits_.empty()) return;
  Number(actions, visits_);
  keys_.emplace(scene.module);
  weights_ = std::make_unique<Weights>(scene.module);
  if (kind == SiteKind::kValues) {
    absl::c_reverse(visits_);
    return;
  }
  // Now, since their rewrites leave regions that mean nothing any more.
  for (Visit& visit : visits_) DescribeSite(visit);
}

SiteList::~SiteList() = default;

const Visit* SiteList::Next() {
  while (next_ < visits_.size()) {
    Visit& visit = visits_[next_++];
    if (visit.is_module()) return &visit;
    const auto is_gone = [&](const Choice& choice) {
      const Rewrite* rewrite = (*actions_)[choice.action].rewrite;
      return rewrite && rewrite->stands && !rewrite->stands(choice.site);
    };
    std::vector<Choice>& choices = visit.choices;
    choices.erase(std::remove_if(choices.begin(), choices.end(), is_gone),
                  choices.end());
    if (choices.empty()) continue;
    if (kind_ == SiteKind::kValues) DescribeSite(visit);
    visit.keys = &*keys_;
    visit.weights = weights_.get();
    return &visit;
  }
  return nullptr;
}

void SiteList::NoteRewrite() {
  if (kind_ != SiteKind::kValues ||
      weighed_instructions_ >= kMostWeighedInstructions)
    return;
  *weights_ = Weights(*module_);
  weighed_instructions_ += module_->instruction_count();
}

void SiteList::DescribeSite(Visit& visit) const {
  const SiteFeatures& features = visit.features =
      Describe(visit.Joined(), *weights_);
  visit.is_minor = kind_ == SiteKind::kKernels
                       ? features.memory_share < kLeastKernelMemoryShare
                       : features.time_share < kLeastTimeShare &&
                             features.memory_share < kLeastMemoryShare;
}

}  // namespace xla_ml
