#include "xla_ml_pass/worker/session.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "xla/debug_options_flags.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/version.h"

namespace xla_ml {

// A "measure" mostly follows a "lower" of the same plan.
struct Session::Lowered {
  Json::Value actions;
  ModulePtr module;
  std::string codegen_flags;
};

Session::Session(Problem problem) : problem_(std::move(problem)) {}

Session::~Session() = default;

absl::StatusOr<Json::Value> Session::Handle(const Json::Value& request) {
  const std::string op = request["op"].asString();
  if (op == "describe") return Describe();
  ABSL_RETURN_IF_ERROR(SelectModule(request));
  if (op == "episode") return RunLoggedEpisode(request);
  if (op == "measure") return Measure(request);
  Json::Value answer;
  if (op == "inspect") {
    ABSL_ASSIGN_OR_RETURN(const ModulePtr module, Load());
    answer["fingerprint"] = Fingerprint(*module);
    answer["instructions"] = Json::Int64{module->instruction_count()};
  } else if (op == "lower") {
    ABSL_RETURN_IF_ERROR(LowerPlan(request));
    answer["fingerprint"] =
        Fingerprint(*lowered_->module, lowered_->codegen_flags);
  } else {
    return absl::InvalidArgumentError(absl::StrCat("unknown op '", op, "'"));
  }
  return answer;
}

Json::Value Session::Describe() const {
  Json::Value answer;
  answer["xla_version"] = XlaVersion();
  answer["cores"] = AvailableCores();
  for (const Action& action : problem_.actions) {
    Json::Value& entry = answer["actions"].append(Json::objectValue);
    entry["name"] = action.name;
    entry["setting_key"] = action.setting.Key();
  }
  return answer;
}

absl::Status Session::SelectModule(const Json::Value& request) {
  const std::string path = request["module"].asString();
  const int threads = request["threads"].asInt();
  ABSL_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  if (path != source_.name || bytes != source_.bytes || threads != threads_) {
    source_ = {path, std::move(bytes), FormatOfPath(path)};
    threads_ = threads;
    bench_ = nullptr;
    lowered_ = nullptr;
  }
  return absl::OkStatus();
}

absl::StatusOr<ModulePtr> Session::Load() const {
  // XLA_FLAGS would change measurements without changing their keys.
  return LoadModule(source_, xla::DefaultDebugOptionsIgnoringFlags(), threads_);
}

RunnerOr Session::MakeReplay(const Json::Value& request) const {
  ABSL_ASSIGN_OR_RETURN(const auto names, GetStrings(request, "actions"));
  ABSL_ASSIGN_OR_RETURN(auto actions, FindActions(problem_.actions, names));
  return MakeReplayRunner(std::move(actions));
}

absl::StatusOr<Json::Value> Session::RunLoggedEpisode(
    const Json::Value& request) {
  std::unique_ptr<Runner> replay;
  if (request.isMember("policy")) {
    const std::string folder = request["policy"].asString();
    const uint64_t seed = request["seed"].asUInt64();
    if (policy_ == nullptr || folder != policy_folder_) {
      ABSL_ASSIGN_OR_RETURN(
          policy_, MakeSavedModelRunner(problem_.schema, folder, seed));
      policy_folder_ = folder;
    }
    policy_->Seed(seed);
  } else {
    ABSL_ASSIGN_OR_RETURN(replay, MakeReplay(request));
  }
  ABSL_ASSIGN_OR_RETURN(const ModulePtr module, Load());
  ABSL_ASSIGN_OR_RETURN(
      const Episode episode,
      RunEpisode(problem_, replay ? *replay : *policy_, *module));
  ABSL_RETURN_IF_ERROR(
      WriteFile(request["log"].asString(),
                episode.log.Print(problem_.schema, /*reward=*/std::nullopt)));
  Json::Value answer;
  answer["actions"] = JsonArray(episode.actions);
  return answer;
}

absl::Status Session::LowerPlan(const Json::Value& request) {
  if (lowered_ != nullptr && lowered_->actions == request["actions"]) {
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const auto replay, MakeReplay(request));
  ABSL_ASSIGN_OR_RETURN(ModulePtr module, Load());
  ABSL_ASSIGN_OR_RETURN(const Episode episode,
                        RunEpisode(problem_, *replay, *module));
  ABSL_ASSIGN_OR_RETURN(module, Lower(std::move(module)));
  lowered_.reset(new Lowered{request["actions"], std::move(module),
                             episode.settings.CodegenFlags()});
  return absl::OkStatus();
}

absl::StatusOr<Json::Value> Session::Measure(const Json::Value& request) {
  if (bench_ == nullptr) {
    ABSL_ASSIGN_OR_RETURN(ModulePtr stock, Load());
    ABSL_ASSIGN_OR_RETURN(stock, Lower(std::move(stock)));
    ABSL_ASSIGN_OR_RETURN(bench_, Bench::Create(std::move(stock), /*seed=*/0));
  }
  ABSL_RETURN_IF_ERROR(LowerPlan(request));
  const std::unique_ptr<Lowered> lowered = std::move(lowered_);
  const Json::Value& timer = request["timer"];
  ABSL_ASSIGN_OR_RETURN(
      const Measurement measurement,
      bench_->Measure(std::move(lowered->module), lowered->codegen_flags,
                      TimerOptions{timer["budget_secs"].asDouble(),
                                   timer["min_rounds"].asInt(),
                                   timer["hopeless_speedup"].asDouble()}));
  return measurement.ToJson();
}

}  // namespace xla_ml
