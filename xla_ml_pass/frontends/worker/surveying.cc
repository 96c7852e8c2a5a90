#include "xla_ml_pass/frontends/worker/surveying.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/driver/survey.h"
#include "xla_ml_pass/module/module_io.h"
#include "xla_ml_pass/support/files.h"

namespace xla_ml {
namespace {

// Given the module's own features, a policy would learn it by heart.
std::vector<size_t> OffsetsForSites(const Problem& problem) {
  std::vector<size_t> offsets = {problem.threads_offset};
  for (const auto& [offset, value] : problem.machine_features)
    offsets.push_back(offset);
  absl::c_copy(problem.site_feature_offsets, std::back_inserter(offsets));
  return offsets;
}

}  // namespace

absl::StatusOr<message::Surveyed> AnswerSurvey(
    const Problem& problem, Deciders& deciders,
    const message::SurveySites& request, xla::HloModule& module) {
  const auto write = [&](absl::string_view name, const xla::HloModule& what) {
    return WriteFile(absl::StrCat(request.folder, "/", name, ".pb"),
                     PrintModule(what, ModuleFormat::kBinaryProto));
  };
  ABSL_ASSIGN_OR_RETURN(EpisodeOptions options,
                        deciders.OptionsOf(request.decider));
  options.lowers = true;
  ABSL_ASSIGN_OR_RETURN(Runner* const policy,
                        deciders.PolicyOf(request.decider));
  ABSL_RETURN_IF_ERROR(Stamp(module));
  ABSL_RETURN_IF_ERROR(write("stamped", module));
  ABSL_ASSIGN_OR_RETURN(const std::vector<SurveyedSite> sites,
                        Survey(problem, *policy, module, options));

  message::Surveyed surveyed;
  const std::vector<size_t> offsets = OffsetsForSites(problem);
  for (size_t offset : offsets) {
    for (const Schema::Feature& feature : problem.schema.features()) {
      if (feature.offset == offset)
        surveyed.feature_names.push_back(feature.spec.name);
    }
  }
  for (const SurveyedSite& site : sites) {
    message::SurveyedSite& told =
        surveyed.sites.emplace_back(message::SurveyedSite{

            .key = site.key,
            .description = site.description,
            .taken = problem.actions[site.taken].name,
            .spans_module = site.spans_module,
            .is_kernel = problem.actions[site.choices[0]].is_at_kernels(),
            .stamps = {site.stamps.begin(), site.stamps.end()}});
    for (int choice : site.choices)
      told.choices.push_back(problem.actions[choice].name);
    for (size_t offset : offsets)
      told.features.push_back(site.observation.Get(offset));
    if (site.cut == nullptr) continue;
    told.cut = FingerprintOfCut(*site.cut);
    ABSL_RETURN_IF_ERROR(write(told.cut, *site.cut));
  }
  return surveyed;
}

}  // namespace xla_ml
