#include "xla_ml_pass/driver/problem.h"

#include <unistd.h>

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

Problem::Problem(ActionTable table, const Machine& machine, Lowering lower)
    : actions(std::move(table)), lower(lower), schema(Names(actions)) {
  actions_taken_offset = schema.AddPerAction(
      {"actions_taken", "how often each action was taken on the whole module"});
  step_offset = schema.AddScalar({"step", "how many steps came before"});
  threads_offset =
      schema.AddScalar({"threads", "how many threads the program will run on"});
  machine_features = {
      {schema.AddScalar(
           {"vector_bits", "the width of the processor's vectors"}),
       machine.vector_bits},
      {schema.AddScalar({"core_cache_bytes", "the size of a core's L2 cache"}),
       machine.core_cache_bytes},
      {schema.AddScalar({"shared_cache_bytes", "the size of the L3 cache"}),
       machine.shared_cache_bytes}};
  for (const ModuleFeature& feature : ModuleFeatures())
    module_feature_offsets.push_back(
        schema.AddScalar({feature.name, feature.help}));
  site_offset = schema.AddScalar(
      {"site", "the site's number plus 1, or 0 for the whole module"});
  for (const FeatureInfo& feature : SiteFeatureList())
    site_feature_offsets.push_back(schema.AddScalar(feature));
}

Problem CpuProblem() {
  const auto bytes = [](int cache) { return std::max(sysconf(cache), 0L); };
  const Machine machine{VectorBits(), bytes(_SC_LEVEL2_CACHE_SIZE),
                        bytes(_SC_LEVEL3_CACHE_SIZE)};
  return Problem(CpuActions(), machine, Lower);
}

}  // namespace xla_ml
