#include "xla_ml_pass/policy/training_log.h"

#include "absl/strings/str_cat.h"
#include "xla_ml_pass/support/json.h"
#include "xla_ml_pass/support/version.h"

namespace xla_ml {
namespace {

constexpr int kLogVersion = 1;
constexpr char kContextLine[] = "{\"context\":\"default\"}\n";

Json::Value ToJson(const TensorSpec& spec) {
  Json::Value json;
  json["name"] = spec.name;
  json["type"] = spec.type;
  json["port"] = 0;
  json["shape"].append(Json::Int64{spec.elements});
  return json;
}

Json::Value Header(const Schema& schema) {
  Json::Value header;
  for (const Schema::Feature& feature : schema.features()) {
    header["features"].append(ToJson(feature.spec));
  }
  header["actions"] = JsonArray(schema.actions());
  header["version"] = kLogVersion;
  header["xla_version"] = XlaVersion();
  return header;
}

template <typename T>
absl::string_view RawBytes(const T* values, size_t count = 1) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

}  // namespace

void TrainingLog::Record(const Observation& observation,
                         const Decision& decision) {
  const int64_t action = decision.action;
  has_logits_ = !decision.logits.empty();
  records_.push_back(
      absl::StrCat(observation.bytes(), RawBytes(&action),
                   RawBytes(decision.logits.data(), decision.logits.size())));
}

std::string TrainingLog::Print(const Schema& schema,
                               std::optional<float> reward) const {
  Json::Value header = Header(schema);
  header["features"].append(ToJson({"action", "int64_t"}));
  if (has_logits_) {
    header["features"].append(
        ToJson({"CategoricalProjectionNetwork_logits", "float",
                static_cast<int64_t>(schema.actions().size())}));
  }
  if (reward.has_value()) header["score"] = ToJson({"reward", "float"});
  std::string log = PrintJson(header) + kContextLine;
  for (size_t step = 0; step < records_.size(); ++step) {
    log += ObservationRecord(step, records_[step]);
    if (!reward.has_value()) continue;
    const float score = step + 1 == records_.size() ? *reward : 0;
    absl::StrAppend(&log, "{\"outcome\":", step, "}\n", RawBytes(&score), "\n");
  }
  return log;
}

std::string ChannelPreamble(const Schema& schema) {
  Json::Value header = Header(schema);
  header["advice"] = ToJson({"action", "int64_t"});
  return PrintJson(header) + kContextLine;
}

std::string ObservationRecord(int step, absl::string_view bytes) {
  return absl::StrCat("{\"observation\":", step, "}\n", bytes, "\n");
}

}  // namespace xla_ml
