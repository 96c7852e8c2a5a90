#include "xla_ml_pass/driver/problem.h"

#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/policy/module_features.h"
#include "xla_ml_pass/policy/site_features.h"

namespace xla_ml {
namespace {

std::vector<std::string> Names(const ActionTable& actions) {
  std::vector<std::string> names;
  for (const Action& action : actions) names.push_back(action.name);
  return names;
}

}  // namespace

Problem::Problem(ActionTable table, int vector_bits, Lowering lower)
    : actions(std::move(table)),
      vector_bits(vector_bits),
      lower(lower),
      schema(Names(actions)) {
  actions_taken_offset = schema.AddPerAction(
      {"actions_taken", "how often each action was taken on the whole module"});
  step_offset = schema.AddScalar({"step", "how many steps came before"});
  threads_offset =
      schema.AddScalar({"threads", "how many threads the program will run on"});
  vector_bits_offset =
      schema.AddScalar({"vector_bits", "the width of the processor's vectors"});
  for (const ModuleFeature& feature : ModuleFeatures())
    module_feature_offsets.push_back(
        schema.AddScalar({feature.name, feature.help}));
  site_offset = schema.AddScalar(
      {"site", "the site's number plus 1, or 0 for the whole module"});
  for (const FeatureInfo& feature : SiteFeatureList())
    site_feature_offsets.push_back(schema.AddScalar(feature));
}

Problem CpuProblem() { return Problem(CpuActions(), VectorBits(), Lower); }

}  // namespace xla_ml
