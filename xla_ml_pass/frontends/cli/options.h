#ifndef XLA_ML_PASS_FRONTENDS_CLI_OPTIONS_H_
#define XLA_ML_PASS_FRONTENDS_CLI_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xla_ml_pass/cpu/measurement.h"
#include "xla_ml_pass/module/module_io.h"

namespace xla_ml {

// hlo-opt-ml's command line. Usage() says what each one means.
struct Options {
  std::string input;
  std::string output;
  ModuleFormat format = ModuleFormat::kText;
  ModuleFormat output_format = ModuleFormat::kText;
  std::string stage = "hlo";
  bool emit_proto = false;
  bool split_input_file = false;

  Objective objective = Objective::kRuntime;
  std::string policy = "embedded";
  std::string interactive_channel_base;
  std::optional<std::vector<std::string>> actions;
  std::string plan;
  std::optional<std::vector<std::string>> passes;
  std::optional<std::vector<std::string>> pin;
  std::optional<std::vector<std::string>> forbid;
  std::string rules;
  bool at_sites = false;
  uint64_t seed = 0;
  int max_steps = 12;
  int threads = 0;

  std::string plan_output;
  std::string training_log;
  bool log_reward = true;
  std::string arguments;
  bool validate = false;
  bool measure = false;
  bool predict = false;
  std::string cost_model;
  bool profile_loops = false;
  double measure_secs = 1;
  double action_timeout_secs = 20;
  double run_timeout_secs = 600;

  bool help = false;
  bool list_actions = false;
  bool list_rewrites = false;
  bool list_features = false;
  bool list_passes = false;
  bool list_stages = false;
  std::vector<std::string> xla_flags;

  // Whether the user named the actions, rather than a policy choosing them.
  bool replays() const { return actions.has_value() || !plan.empty(); }
};

// Every error is a usage error.
absl::StatusOr<Options> ParseOptions(const std::vector<std::string>& words);

std::string Usage();

std::vector<std::string> Stages();

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_CLI_OPTIONS_H_
