#include "xla_ml_pass/driver/survey.h"

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xla_ml_pass/analysis/simplify.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/driver/cut_out.h"
#include "xla_ml_pass/driver/neighbourhood.h"
#include "xla_ml_pass/driver/site_list.h"
#include "xla_ml_pass/module/module_io.h"

namespace xla_ml {
namespace {

constexpr char kStampPrefix[] = "xla_ml_";
// Marks the anchor of the site that a cut is for. Any other mark is the action
// that the program's episode took there.
constexpr char kTheSite[] = "site";
// A setting that bears on less than this of the rest is timed with its site.
constexpr double kLeastShareElsewhere = 0.02;

// XLA's passes keep this field of the metadata, and fingerprints leave it out.
void Mark(Instruction* x, absl::string_view mark) {
  xla::OpMetadata metadata = x->metadata();
  metadata.set_op_type(mark);
  x->set_metadata(metadata);
}

absl::string_view MarkOf(const Instruction* x) {
  return x->metadata().op_type();
}

std::vector<int> StampsOf(const Instructions& members) {
  std::vector<int> stamps;
  const auto add = [&](const Instruction* x) {
    absl::string_view name = x->metadata().op_name();
    int stamp;
    if (KindOf(*x) < kView && absl::ConsumePrefix(&name, kStampPrefix) &&
        absl::SimpleAtoi(name, &stamp)) {
      stamps.push_back(stamp);
    }
  };
  for (const Instruction* x : members) {
    add(x);
    if (x->opcode() == Op::kWhile) absl::c_for_each(Inside(x), add);
  }
  return stamps;
}

bool BearsOnTheRest(const ActionTable& actions, const Site& site,
                    const Weights& weights) {
  for (absl::string_view name : site.settings) {
    const auto bears_on = actions[IndexOf(actions, name)].bears_on;
    if (bears_on == nullptr) continue;
    double nanos = 0;
    for (const Instruction* x : Matching(*site.anchor->GetModule(), bears_on))
      nanos += weights[x].total();
    for (const Instruction* x : site.region)
      nanos -= bears_on(x) * weights[x].total();
    if (nanos > kLeastShareElsewhere * weights.total) return true;
  }
  return false;
}

class Surveyor {
 public:
  explicit Surveyor(const ActionTable& actions) : actions_(actions) {}

  void Note(const Visit& visit, const Observation& observation, int action) {
    const Site site = visit.Joined();
    SurveyedSite& found = sites_.emplace_back(
        SurveyedSite{.key = visit.keys->Of(site),
                     .description = visit.features.description,
                     .choices = {},
                     .taken = observation.allows(action) ? action : kStop,
                     .observation = observation,
                     .spans_module = site.spans_module,
                     .cut = nullptr,
                     .stamps = StampsOf(site.region)});
    bool is_local = !site.spans_module;
    for (const Choice& choice : visit.choices) {
      if (!observation.allows(choice.action)) continue;
      found.choices.push_back(choice.action);
      is_local &= !actions_[choice.action].is_at_kernels() &&
                  !choice.site.needs_all_trips &&
                  !BearsOnTheRest(actions_, choice.site, *visit.weights);
    }
    const Rewrite* taken = actions_[found.taken].rewrite;
    if (taken && taken->kind == SiteKind::kLoops && !site.spans_module) {
      for (int stamp : found.stamps) in_kernels_[stamp] = found.taken;
    }
    if (is_local) AddCut(site, *visit.weights, found);
    // A cut that holds this rewrite needs its settings too.
    if (found.taken != kStop && !site.spans_module &&
        !visit.SiteOf(found.taken)->settings.empty()) {
      Mark(site.anchor, actions_[found.taken].name);
    }
  }

  // Only now is it known which of the program's loops became kernels.
  std::vector<SurveyedSite> Finish() {
    for (const auto& [index, loop] : stand_ins_) {
      for (int stamp : sites_[index].stamps) {
        if (in_kernels_.contains(stamp))
          Mark(loop, actions_[in_kernels_[stamp]].name);
      }
    }
    return std::move(sites_);
  }

 private:
  void AddCut(const Site& site, const Weights& weights, SurveyedSite& found) {
    absl::StatusOr<CutOut> cut = CutSiteOut(site, weights);
    if (!cut.ok()) return;
    Mark(cut->anchor, kTheSite);
    if (cut->stand_in != nullptr) {
      Mark(cut->stand_in, actions_[kStop].name);
      const auto is_loop = xla::HloPredicateIsOp<Op::kWhile>;
      if (LoopAround(cut->members.back()) &&
          absl::c_none_of(cut->members, is_loop))
        stand_ins_.push_back({sites_.size() - 1, cut->stand_in});
    }
    found.cut = std::move(cut->module);
    found.stamps = StampsOf(cut->members);
  }

  const ActionTable& actions_;
  std::vector<SurveyedSite> sites_;
  std::vector<std::pair<size_t, Instruction*>> stand_ins_;
  // For a stamp, the action that was taken at the loop around it.
  absl::flat_hash_map<int, int> in_kernels_;
};

}  // namespace

absl::Status Stamp(xla::HloModule& module) {
  ABSL_RETURN_IF_ERROR(Inline(module));
  int stamp = 0;
  for (Instruction* x : Within(*module.entry_computation())) {
    xla::OpMetadata metadata;
    metadata.set_op_name(absl::StrCat(kStampPrefix, stamp++));
    x->set_metadata(metadata);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<SurveyedSite>> Survey(const Problem& problem,
                                                 Runner& runner,
                                                 xla::HloModule& module,
                                                 EpisodeOptions options) {
  Surveyor surveyor(problem.actions);
  options.at_sites = true;
  options.overrule = [&](const Visit& visit, const Observation& observation,
                         int action) {
    surveyor.Note(visit, observation, action);
    return action;
  };
  ABSL_RETURN_IF_ERROR(RunEpisode(problem, &runner, module, options).status());
  return surveyor.Finish();
}

void Overrule(std::vector<std::pair<Step, int>> actions,
              EpisodeOptions& options) {
  options.overrule = [=](const Visit& visit, const Observation&, int proposed) {
    for (const auto& [step, action] : actions) {
      if (visit.IsMeantBy(step)) return action;
    }
    return proposed;
  };
}

std::string FingerprintOfCut(xla::HloModule& cut) {
  std::string marks;
  for (const Instruction* x : Within(*cut.entry_computation()))
    absl::StrAppend(&marks, MarkOf(x), ",");
  return Fingerprint(cut, marks);
}

void ChooseInCut(const Problem& problem, int offered, int action,
                 std::vector<Step> spanning, EpisodeOptions& options) {
  options.at_sites = options.keeps_draft = true;
  options.overrule = [=, &problem, is_past = false](const Visit& visit,
                                                    const Observation&,
                                                    int proposed) mutable {
    const Site& site = visit.choices[0].site;
    if (site.spans_module) {
      for (const Step& step : spanning) {
        if (is_past && visit.SiteOf(step.action)) return step.action;
      }
      return kStop;
    }
    if (!is_past && MarkOf(site.anchor) == kTheSite && visit.SiteOf(offered)) {
      is_past = true;
      return action;
    }
    const int marked = IndexOf(problem.actions, MarkOf(site.anchor));
    if (marked < static_cast<int>(problem.actions.size())) return marked;
    return is_past ? proposed : kStop;
  };
}

}  // namespace xla_ml
