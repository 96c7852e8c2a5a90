#include "xla_ml_pass/actions/plan.h"

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/json.h"

namespace xla_ml {
namespace {

constexpr int kPlanVersion = 1;

absl::StatusOr<Plan> ParsePlan(const Json::Value& json) {
  ABSL_RETURN_IF_ERROR(CheckFormatVersion(json, kPlanVersion));
  const auto text = [&](const char* key) {
    return json[key].isString() ? json[key].asString() : "";
  };
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> actions,
                        GetStrings(json, "actions"));
  const Json::Value& decisions = json["site_decisions"];
  const auto is_listed = [&](const Json::Value& decision) {
    return decision.isString() &&
           absl::c_linear_search(actions, decision.asString());
  };
  if (!absl::c_all_of(decisions, is_listed)) {
    return absl::InvalidArgumentError(
        "its site_decisions are not all among its actions; remove them from "
        "both lists, or upgrade xla-ml if it comes from a later release");
  }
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
  // A release that has no sites sees these, and asks for an upgrade.
  json["site_decisions"] = Json::arrayValue;
  for (const std::string& action : plan.actions) {
    if (action.find('@') != action.npos) json["site_decisions"].append(action);
  }
  json["xla_flags"] = plan.xla_flags;
  json["xla_version"] = plan.xla_version;
  json["input_fingerprint"] = plan.input_fingerprint;
  if (!plan.note.empty()) json["note"] = plan.note;
  return PrintJson(json, /*indented=*/true);
}

}  // namespace xla_ml
