// The wheel exports neither absl's flag parser nor one that takes "-o FILE".

#include "xla_ml_pass/frontends/cli/options.h"

#include <functional>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/support/limits.h"

namespace xla_ml {
namespace {

using Setter = std::function<bool(const std::string& value)>;

struct Flag {
  const char* name;
  const char* value;  // What it takes, for the help. Empty for a switch.
  const char* help;
  Setter set;
};

Setter Text(std::string& target) {
  return [&target](const std::string& value) {
    target = value;
    return !value.empty();
  };
}

Setter Switch(bool& target) {
  return [&target](const std::string& value) {
    return absl::SimpleAtob(value, &target);
  };
}

Setter Count(int& target, int most) {
  return [&target, most](const std::string& value) {
    return absl::SimpleAtoi(value, &target) && target > 0 && target <= most;
  };
}

Setter Seconds(double& target) {
  return [&target](const std::string& value) {
    return absl::SimpleAtod(value, &target) && target > 0 && target < 1e9;
  };
}

Setter Names(std::optional<std::vector<std::string>>& target) {
  return [&target](const std::string& value) {
    target = absl::StrSplit(value, absl::ByAnyChar(", "), absl::SkipEmpty());
    return true;
  };
}

Setter Format(ModuleFormat& target) {
  return [&target](const std::string& value) {
    const absl::StatusOr<ModuleFormat> parsed = ParseFormat(value);
    target = parsed.value_or(target);
    return parsed.ok();
  };
}

std::vector<Flag> Flags(Options& o) {
  const Setter objective = [&o](const std::string& value) {
    o.objective = ParseObjective(value).value_or(o.objective);
    return ParseObjective(value).has_value();
  };
  const Setter stage = [&o](const std::string& value) {
    o.stage = value;
    return absl::c_linear_search(Stages(), value);
  };
  const Setter seed = [&o](const std::string& value) {
    return absl::SimpleAtoi(value, &o.seed);
  };
  return {
      {"o", "FILE",
       "the output (default: stdout); .pb, .mlir and .mlirbc set its format",
       Text(o.output)},
      {"format", "hlo|txt|pb|pbtxt|stablehlo",
       "the input's (default: by extension)", Format(o.format)},
      {"output_format", "hlo|pb|pbtxt|stablehlo|mlirbc",
       "the last two write the rewritten stage", Format(o.output_format)},
      {"stage", "STAGE", "how far to go (default: hlo); see --list-stages",
       stage},
      {"threads", "1..4096",
       "that the program will run on (default: all cores)",
       Count(o.threads, 4096)},
      {"objective", "runtime|memory|size",
       "picks the embedded policy and the logged reward", objective},
      {"policy", "embedded|default|DIR",
       "built in (default), stock XLA, or a saved policy", Text(o.policy)},
      {"interactive_channel_base", "BASE",
       "a host decides, over BASE.in and BASE.out",
       Text(o.interactive_channel_base)},
      {"actions", "A,B", "replay these actions", Names(o.actions)},
      {"plan", "FILE", "replay this plan", Text(o.plan)},
      {"passes", "A,B", "run just these passes, once each", Names(o.passes)},
      {"pin", "A,B", "take these actions before the policy's", Names(o.pin)},
      {"forbid", "A,B", "keep the policy from these actions", Names(o.forbid)},
      {"rules", "FILE", "for `combine` (default: the built-in ones)",
       Text(o.rules)},
      {"at_sites", "", "a host decides at each site, not for the whole module",
       Switch(o.at_sites)},
      {"seed", "N", "for a sampling policy and for generated inputs", seed},
      {"max_steps", "1..10000", "decisions that a policy gets (default: 12)",
       Count(o.max_steps, 10000)},
      {"plan_output", "FILE", "write the plan as JSON", Text(o.plan_output)},
      {"training_log", "FILE", "write the episode in MLGO's log format",
       Text(o.training_log)},
      {"log_reward", "", "=false: do not run the module for the log's reward",
       Switch(o.log_reward)},
      {"arguments", "DIR", "run on 0.npy, 1.npy, ...; the rest are generated",
       Text(o.arguments)},
      {"validate", "", "check the outputs against stock XLA's",
       Switch(o.validate)},
      {"measure", "", "time it beside stock XLA, and print JSON",
       Switch(o.measure)},
      {"measure_secs", "SECONDS", "to spend on timing (default: 1)",
       Seconds(o.measure_secs)},
      {"predict", "", "print the cost model's JSON instead; nothing is run",
       Switch(o.predict)},
      {"cost_model", "FILE", "for --predict (default: the built-in one)",
       Text(o.cost_model)},
      {"profile_loops", "", "run it first, to count trips that depend on data",
       Switch(o.profile_loops)},
      {"action_timeout_secs", "SECONDS",
       "after which an action has hung (default: 20)",
       Seconds(o.action_timeout_secs)},
      {"run_timeout_secs", "SECONDS",
       "for building and running a program (default: 600)",
       Seconds(o.run_timeout_secs)},
      {"emit-proto", "", "print the input as a text proto, unoptimised",
       Switch(o.emit_proto)},
      {"split-input-file", "", "take each part between '// -----' lines",
       Switch(o.split_input_file)},
      {"list-actions", "", "print the actions", Switch(o.list_actions)},
      {"list-rewrites", "", "print our own rewrites, as a table",
       Switch(o.list_rewrites)},
      {"list-features", "", "print what policies and cost models can read",
       Switch(o.list_features)},
      {"list-passes", "", "print the passes", Switch(o.list_passes)},
      {"list-stages", "", "print the stages", Switch(o.list_stages)},
      {"help", "", "print this", Switch(o.help)},
  };
}

std::string Underscored(absl::string_view name) {
  return absl::StrReplaceAll(name, {{"-", "_"}});
}

template <typename... Parts>
absl::Status UsageError(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::Status CheckCombination(const Options& o,
                              const std::set<std::string>& given) {
  const auto exclusive = [&](const char* flag,
                             const std::vector<std::string>& others) {
    for (const std::string& other : others) {
      if (given.count(flag) && given.count(other) && other != flag) {
        return UsageError("--", flag, " cannot be used with --", other);
      }
    }
    return absl::OkStatus();
  };
  const std::vector<std::string> sources = {
      "policy", "interactive_channel_base", "actions", "plan", "passes"};
  for (const std::string& source : sources) {
    ABSL_RETURN_IF_ERROR(exclusive(source.c_str(), sources));
  }
  for (const char* flag : {"passes", "emit-proto"}) {
    ABSL_RETURN_IF_ERROR(
        exclusive(flag, {"plan_output", "training_log", "measure", "validate",
                         "predict", "profile_loops"}));
  }
  ABSL_RETURN_IF_ERROR(exclusive("predict", {"measure", "split-input-file"}));
  if (!o.cost_model.empty() && !o.predict)
    return UsageError("--cost_model needs --predict");
  for (const char* flag : {"pin", "forbid"}) {
    ABSL_RETURN_IF_ERROR(exclusive(flag, {"actions", "plan", "passes"}));
  }
  if (o.at_sites && o.interactive_channel_base.empty()) {
    return UsageError("--at_sites needs --interactive_channel_base");
  }
  ABSL_RETURN_IF_ERROR(exclusive(
      "split-input-file",
      {"plan_output", "training_log", "measure", "interactive_channel_base"}));

  const bool binary = o.output_format == ModuleFormat::kBinaryProto ||
                      o.output_format == ModuleFormat::kStableHloBytecode;
  const bool reads_text =
      o.format == ModuleFormat::kText || o.format == ModuleFormat::kStableHlo;
  if (IsStableHlo(o.output_format) &&
      (o.stage != "rewritten" || o.emit_proto)) {
    return UsageError("StableHLO can hold only --stage=rewritten");
  }
  if (o.split_input_file && (binary || !reads_text)) {
    return UsageError("--split-input-file reads and writes text only");
  }
  if (binary && !o.passes.has_value() &&
      (o.emit_proto || absl::c_linear_search(LateStages(), o.stage))) {
    return UsageError("a .pb output needs --stage=rewritten or --stage=hlo");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Options> ParseOptions(const std::vector<std::string>& words) {
  Options options;
  const std::vector<Flag> flags = Flags(options);
  std::set<std::string> given;
  std::vector<std::string> inputs;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      inputs.insert(inputs.end(), word + 1, words.end());
      break;
    }
    if (*word == "-" || !absl::StartsWith(*word, "-")) {
      inputs.push_back(*word);
      continue;
    }
    if (absl::StartsWith(*word, "--xla_")) {
      options.xla_flags.push_back(*word);
      continue;
    }
    const std::vector<std::string> parts = absl::StrSplit(
        word->substr((*word)[1] == '-' ? 2 : 1), absl::MaxSplits('=', 1));
    const std::string name = parts[0] == "h" ? "help" : Underscored(parts[0]);
    const auto flag = absl::c_find_if(
        flags, [&](const Flag& f) { return Underscored(f.name) == name; });
    if (flag == flags.end()) return UsageError("unknown flag ", *word);
    const bool is_switch = *flag->value == '\0';
    if (parts.size() == 1 && !is_switch && word + 1 == words.end()) {
      return UsageError(*word, " needs a value: ", flag->value);
    }
    const std::string value = parts.size() > 1 ? parts[1]
                              : is_switch      ? "true"
                                               : *++word;
    if (!flag->set(value)) {
      return UsageError("--", flag->name, " takes ",
                        is_switch         ? "true or false"
                        : name == "stage" ? absl::StrJoin(Stages(), "|")
                                          : flag->value,
                        ", not '", value, "'");
    }
    if (value != "false") given.insert(flag->name);
  }
  if (options.help || options.list_actions || options.list_rewrites ||
      options.list_features || options.list_passes || options.list_stages) {
    return options;
  }
  if (inputs.size() != 1) {
    return UsageError("expected one input file, or - for stdin; got ",
                      inputs.size());
  }
  options.input = inputs[0];
  if (options.output == "-") options.output.clear();
  if (!given.count("format")) options.format = FormatOfPath(options.input);
  if (!given.count("output_format")) {
    const ModuleFormat named = FormatOfPath(options.output);
    const bool is_portable =
        options.stage == "rewritten" || !given.count("stage");
    if (named == ModuleFormat::kBinaryProto ||
        (IsStableHlo(named) && is_portable && !options.emit_proto)) {
      options.output_format = named;
    }
  }
  if (IsStableHlo(options.output_format) && !given.count("stage")) {
    options.stage = "rewritten";
  }
  if (options.threads == 0) options.threads = AvailableCores();
  ABSL_RETURN_IF_ERROR(CheckCombination(options, given));
  return options;
}

std::string Usage() {
  std::string usage =
      "usage: hlo-opt-ml INPUT [flags]\n\n"
      "Optimises an HLO or StableHLO module for the CPU, as a learned policy "
      "decides.\n\n";
  Options unused;
  for (const Flag& flag : Flags(unused)) {
    const bool is_short = flag.name[1] == '\0';
    absl::StrAppendFormat(
        &usage, "  %-32s %s\n",
        absl::StrCat(is_short ? "-" : "--", flag.name,
                     is_short ? " " : (*flag.value ? "=" : ""), flag.value),
        flag.help);
  }
  absl::StrAppendFormat(&usage, "  %-32s %s\n", "--xla_*",
                        "XLA's own flags; they beat XLA_FLAGS");
  return usage + "\nExit status: 0 done, 1 failed, 2 wrong usage.\n";
}

std::vector<std::string> Stages() {
  std::vector<std::string> stages = {"rewritten", "hlo"};
  stages.insert(stages.end(), LateStages().begin(), LateStages().end());
  return stages;
}

}  // namespace xla_ml
