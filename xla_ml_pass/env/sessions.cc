#include "xla_ml_pass/env/sessions.h"

#include "absl/status/status_macros.h"
#include "xla/debug_options_flags.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/env/feature_record.h"
#include "xla_ml_pass/env/observers.h"
#include "xla_ml_pass/features/embeddings.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/version.h"

namespace xla_ml {
namespace {

using ValueOr = absl::StatusOr<Json::Value>;

absl::StatusOr<ModuleSource> ReadSource(const Json::Value& request) {
  const std::string path = request["module"].asString();
  ABSL_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  return ModuleSource{request.get("name", path).asString(), std::move(bytes),
                      FormatOfPath(path)};
}

ValueOr Features(const Json::Value& request) {
  ABSL_ASSIGN_OR_RETURN(ModuleSource source, ReadSource(request));
  source.needs_constants = false;
  ABSL_ASSIGN_OR_RETURN(
      const ModulePtr module,
      LoadModule(source, xla::DefaultDebugOptionsIgnoringFlags(), 1));
  Json::Value record = FeatureRecord(*module);
  if (!request["embeddings"].asBool()) return record;
  Json::Value vectors = EmbeddingRecord(*module);
  for (const std::string& key : vectors.getMemberNames())
    record[key].swap(vectors[key]);
  return record;
}

ValueOr Observe(Position& position, const std::string& name) {
  for (const Observer& observer : Observers()) {
    if (observer.name == name) return observer.compute(position);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown observation '", name, "'"));
}

class SessionTable : public Sessions {
 public:
  explicit SessionTable(const Problem& problem) : problem_(problem) {}

  ValueOr Handle(const Json::Value& request) override {
    const std::string call = request["call"].asString();
    if (call == "spaces") return Spaces();
    if (call == "features") return Features(request);
    if (call == "add_benchmark") return AddBenchmark(request);
    const int64_t number = request["session"].asInt64();
    if (call == "end") {
      sessions_.erase(number);
      return Json::objectValue;
    }
    if (call == "start" && start_.has_value())
      sessions_.insert_or_assign(number, *start_);
    const auto session = sessions_.find(number);
    if (session == sessions_.end())
      return absl::NotFoundError("there is no such session; start one");
    if (call == "fork") {
      sessions_.insert_or_assign(request["copy"].asInt64(), session->second);
      return Json::objectValue;
    }
    if (call == "start" || call == "step") return Step(number, request);
    return absl::InvalidArgumentError(
        absl::StrCat("unknown call '", call, "'"));
  }

 private:
  Json::Value Spaces() const {
    Json::Value answer;
    answer["xla_version"] = XlaVersion();
    answer["cores"] = AvailableCores();
    answer["features"] = JsonArray(FeatureVectorNames(problem_));
    answer["opcodes"] = OpcodeNames();
    answer["embedding_size"] = kEmbeddingSize;
    for (const Action& action : problem_.actions) {
      Json::Value& entry = answer["actions"].append(Json::objectValue);
      entry["name"] = action.name;
      entry["description"] = action.description;
    }
    for (const Observer& observer : Observers()) {
      Json::Value& entry = answer["observations"].append(Json::objectValue);
      entry["name"] = observer.name;
      entry["type"] = observer.type;
      entry["description"] = observer.description;
      entry["is_deterministic"] = observer.is_deterministic;
      entry["is_platform_dependent"] = observer.is_platform_dependent;
    }
    return answer;
  }

  ValueOr AddBenchmark(const Json::Value& request) {
    start_.reset();
    ABSL_ASSIGN_OR_RETURN(ModuleSource source, ReadSource(request));
    ABSL_ASSIGN_OR_RETURN(
        start_, Position::Start(
                    problem_, std::make_shared<Benchmark>(
                                  std::move(source), request["threads"].asInt(),
                                  request["arguments"].asString())));
    return Json::objectValue;
  }

  ValueOr Step(int64_t number, const Json::Value& request) {
    Position& position = sessions_.at(number);
    ABSL_ASSIGN_OR_RETURN(const auto names, GetStrings(request, "actions"));
    ABSL_ASSIGN_OR_RETURN(const auto steps,
                          FindActions(problem_.actions, names));
    ABSL_ASSIGN_OR_RETURN(const auto wanted,
                          GetStrings(request, "observations"));
    const auto outcome = position.Step(steps, request["force"].asBool());
    if (!outcome.ok()) {
      sessions_.erase(number);
      return outcome.status();
    }
    Json::Value answer;
    answer["had_effect"] = outcome->had_effect;
    answer["taken"] = answer["observations"] = Json::arrayValue;
    for (size_t i = 0; i < names.size(); ++i) {
      if (outcome->was_taken[i]) answer["taken"].append(names[i]);
    }
    for (const std::string& name : wanted) {
      ABSL_ASSIGN_OR_RETURN(Json::Value value, Observe(position, name));
      answer["observations"].append(std::move(value));
    }
    return answer;
  }

  const Problem& problem_;
  std::optional<Position> start_;
  std::map<int64_t, Position> sessions_;
};

}  // namespace

std::unique_ptr<Sessions> Sessions::Create(const Problem& problem) {
  return std::make_unique<SessionTable>(problem);
}

}  // namespace xla_ml
