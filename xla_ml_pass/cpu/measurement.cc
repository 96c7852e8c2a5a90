#include "xla_ml_pass/cpu/measurement.h"

#include <cmath>

namespace xla_ml {
namespace {

Json::Value SideToJson(const Footprint& footprint, double secs) {
  Json::Value json;
  json["time_secs"] = secs;
  json["temp_bytes"] = Json::Int64{footprint.temp_bytes};
  json["instructions"] = Json::Int64{footprint.instructions};
  return json;
}

}  // namespace

double Measurement::Reward(Objective objective) const {
  // No gain can make up for a wrong result.
  if (!agreement.mismatch.empty()) return std::log(1e-2);
  switch (objective) {
    case Objective::kRuntime:
      return std::log(timing.speedup);
    case Objective::kMemory:
      return std::log((stock.temp_bytes + kPageBytes) /
                      (plan.temp_bytes + kPageBytes));
    case Objective::kSize:
      return std::log(1.0 * stock.instructions / plan.instructions);
  }
}

Json::Value Measurement::ToJson() const {
  Json::Value json;
  json["speedup"] = timing.speedup;
  json["speedup_interval"].append(timing.speedup_low);
  json["speedup_interval"].append(timing.speedup_high);
  json["rounds"] = timing.rounds;
  json["stock"] = SideToJson(stock, timing.stock_secs);
  json["optimized"] = SideToJson(plan, timing.plan_secs);
  json["outputs_agree"] = agreement.mismatch.empty();
  json["largest_error"] = agreement.largest_error;
  if (!agreement.mismatch.empty()) json["mismatch"] = agreement.mismatch;
  if (agreement.is_unstable) json["stock_is_unstable"] = true;
  if (!counters.isNull()) json["counters"] = counters;
  return json;
}

}  // namespace xla_ml
