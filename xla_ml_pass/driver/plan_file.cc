#include "xla_ml_pass/driver/plan_file.h"

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/json.h"
#include "xla_ml_pass/support/version.h"

namespace xla_ml {
namespace {

constexpr int kPlanVersion = 1;

// Keys go by the name of their step, so that a person can edit the actions
// alone.
absl::Status ReadKeys(const Json::Value& sites,
                      const std::vector<std::string>& names,
                      std::vector<Step>& steps) {
  const auto is_entry = [](const Json::Value& site) {
    return site.isObject() && site["step"].isString() && site["key"].isString();
  };
  if (!sites.isNull() &&
      !(sites.isArray() && absl::c_all_of(sites, is_entry))) {
    return absl::InvalidArgumentError(
        "\"sites\" must be a list of objects, each with a \"step\" and a "
        "\"key\"; without it, sites go by their numbers");
  }
  for (const Json::Value& site : sites) {
    for (size_t i = 0; i < steps.size(); ++i) {
      if (site["step"] != names[i] || !steps[i].key.empty()) continue;
      steps[i].key = site["key"].asString();
      break;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<StoredPlan> ParsePlan(const ActionTable& actions,
                                     const Json::Value& json) {
  ABSL_RETURN_IF_ERROR(CheckFormatVersion(json, kPlanVersion));
  const auto text = [&](const char* key) {
    return json[key].isString() ? json[key].asString() : "";
  };
  ABSL_ASSIGN_OR_RETURN(const auto names, GetStrings(json, "actions"));
  ABSL_ASSIGN_OR_RETURN(std::vector<Step> steps, ParseSteps(actions, names));
  ABSL_RETURN_IF_ERROR(ReadKeys(json["sites"], names, steps));
  return StoredPlan{std::move(steps), text("xla_version"),
                    text("input_fingerprint")};
}

}  // namespace

absl::StatusOr<StoredPlan> ReadPlan(const ActionTable& actions,
                                    const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const Json::Value json, ReadJsonFile(path));
  absl::StatusOr<StoredPlan> plan = ParsePlan(actions, json);
  if (!plan.ok()) return WithContext(path, plan.status());
  return plan;
}

std::string PrintPlan(const Episode& episode,
                      const std::string& input_fingerprint) {
  Json::Value json;
  json["version"] = kPlanVersion;
  json["actions"] = JsonArray(episode.actions);
  json["sites"] = Json::arrayValue;
  for (size_t i = 0; i < episode.steps.size(); ++i) {
    if (!episode.steps[i].names_site()) continue;
    Json::Value& site = json["sites"].append(Json::objectValue);
    site["step"] = episode.actions[i];
    site["key"] = episode.steps[i].key;
  }
  json["xla_flags"] = episode.settings.XlaFlags();
  json["xla_version"] = XlaVersion();
  json["input_fingerprint"] = input_fingerprint;
  if (!episode.note.empty()) json["note"] = episode.note;
  return PrintJson(json, /*indented=*/true);
}

}  // namespace xla_ml
