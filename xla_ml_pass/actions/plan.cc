#include "xla_ml_pass/actions/plan.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/json.h"

namespace xla_ml {
namespace {

constexpr int kPlanVersion = 1;

absl::StatusOr<Plan> ParsePlan(const Json::Value& json) {
  ABSL_RETURN_IF_ERROR(CheckFormatVersion(json, kPlanVersion));
  if (!json["site_decisions"].empty()) {
    return absl::InvalidArgumentError(
        "it has decisions about single instructions, which this release "
        "cannot replay; upgrade xla-ml");
  }
  const auto text = [&](const char* key) {
    return json[key].isString() ? json[key].asString() : "";
  };
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> actions,
                        GetStrings(json, "actions"));
  return Plan{std::move(actions), text("xla_flags"), text("xla_version"),
              text("input_fingerprint")};
}

}  // namespace

absl::StatusOr<Plan> ReadPlan(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const Json::Value json, ReadJsonFile(path));
  absl::StatusOr<Plan> plan = ParsePlan(json);
  if (!plan.ok()) return WithContext(path, plan.status());
  return plan;
}

std::string PrintPlan(const Plan& plan) {
  Json::Value json;
  json["version"] = kPlanVersion;
  json["actions"] = JsonArray(plan.actions);
  json["site_decisions"] = Json::arrayValue;
  json["xla_flags"] = plan.xla_flags;
  json["xla_version"] = plan.xla_version;
  json["input_fingerprint"] = plan.input_fingerprint;
  return PrintJson(json, /*indented=*/true);
}

}  // namespace xla_ml
