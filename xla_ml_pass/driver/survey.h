// Lists the decisions of an episode, each with what it takes to measure its
// choices.

#ifndef XLA_ML_PASS_DRIVER_SURVEY_H_
#define XLA_ML_PASS_DRIVER_SURVEY_H_

#include <memory>
#include <string>
#include <vector>

#include "xla_ml_pass/driver/episode.h"

namespace xla_ml {

struct SurveyedSite {
  std::string key;
  std::string description;
  std::vector<int> choices;
  int taken;
  Observation observation;
  bool spans_module;
  // Null where a choice bears on the whole program, or no cut could be made.
  ModulePtr cut;
  // Of the instructions that were cut out.
  std::vector<int> stamps;
};

// Inlines the module, and puts a number in each instruction's `op_name`, by
// which a trace of kernels can be read.
absl::Status Stamp(xla::HloModule& module);

// Runs an episode on a stamped module.
absl::StatusOr<std::vector<SurveyedSite>> Survey(const Problem& problem,
                                                 Runner& runner,
                                                 xla::HloModule& module,
                                                 EpisodeOptions options);

// Sets `options` up for an episode that takes each action at the site of the
// step beside it, whatever the runner says.
void Overrule(std::vector<std::pair<Step, int>> actions,
              EpisodeOptions& options);

// The same for cuts of the same instructions that are for the same site.
std::string FingerprintOfCut(xla::HloModule& cut);

// Sets `options` up for an episode on a site's cut, which takes `action` at the
// site that offers `offered`. The runner decides at the sites after it, so a
// choice is timed with those that it makes possible. At sites that span the
// module, it takes those of `spanning`.
void ChooseInCut(const Problem& problem, int offered, int action,
                 std::vector<Step> spanning, EpisodeOptions& options);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_SURVEY_H_
