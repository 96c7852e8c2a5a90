#include "xla_ml_pass/frontends/cli/compile_job.h"

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xla/debug_options_flags.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/driver/plan_file.h"
#include "xla_ml_pass/driver/policy_pass.h"
#include "xla_ml_pass/frontends/input.h"
#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/module/stablehlo.h"
#include "xla_ml_pass/module/xla_flags.h"
#include "xla_ml_pass/support/files.h"

namespace xla_ml {
namespace {

// Big modules need longer than --action_timeout_secs, with nothing wrong.
constexpr double kSecsPerInstruction = 2e-3;

class CompileJob {
 public:
  CompileJob(const Options& options, const EpisodeOptions& episode_options,
             const Problem& problem, const ModuleSource& source,
             Progress& progress)
      : options_(options),
        episode_options_(episode_options),
        problem_(problem),
        source_(source),
        progress_(progress),
        products_(kNumProducts) {}

  absl::StatusOr<std::vector<std::string>> Run(
      absl::FunctionRef<RunnerOr()> make_runner) {
    progress_.Begin("reading XLA_FLAGS", Blame::kInput);
    xla::DebugOptions flags = xla::GetDebugOptionsFromFlags();
    ABSL_RETURN_IF_ERROR(ParseXlaFlags(options_.xla_flags, flags));
    input_.emplace(source_, options_.threads, options_.arguments, options_.seed,
                   &flags);
    progress_.Begin(absl::StrCat(source_.name, ": reading it"), Blame::kInput);
    ABSL_ASSIGN_OR_RETURN(ModulePtr module, input_->Load());
    pass_timeout_secs_ = options_.action_timeout_secs +
                         kSecsPerInstruction * module->instruction_count();
    if (options_.emit_proto) {
      products_[kModule] = PrintModule(*module, ModuleFormat::kTextProto);
    } else if (options_.passes.has_value()) {
      ABSL_RETURN_IF_ERROR(RunNamedPasses(*module));
    } else {
      progress_.Begin("loading the policy", Blame::kInput);
      ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Runner> runner, make_runner());
      ABSL_RETURN_IF_ERROR(Decide(std::move(runner), *module));
      ABSL_RETURN_IF_ERROR(Finish(std::move(module)));
    }
    return std::move(products_);
  }

 private:
  absl::Status Print(const xla::HloModule& module) {
    const ModuleFormat format = options_.output_format;
    const std::string foreign = AnyForeignOpcode(module);
    if (!foreign.empty() && (format != ModuleFormat::kBinaryProto ||
                             options_.stage != "rewritten")) {
      return absl::InvalidArgumentError(absl::StrCat(
          source_.name, ": its '", foreign,
          "' comes from a newer XLA than ours, which can only carry it "
          "through; use --stage=rewritten, and write a .pb file"));
    }
    if (!IsStableHlo(format)) {
      products_[kModule] = PrintModule(module, format);
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(
        products_[kModule], UnderPlan("writing StableHLO", 0, [&] {
          return PrintStableHlo(module,
                                format == ModuleFormat::kStableHloBytecode);
        }));
    return absl::OkStatus();
  }

  absl::Status RunNamedPasses(xla::HloModule& module) {
    for (const std::string& name : *options_.passes) {
      const std::string activity =
          absl::StrCat(source_.name, ": pass '", name, "'");
      progress_.Begin(activity, Blame::kInput, pass_timeout_secs_);
      ABSL_ASSIGN_OR_RETURN(const auto passes, FindPasses({name}));
      ABSL_RETURN_IF_ERROR(
          WithContext(activity, RunPasses("passes", passes, module).status()));
    }
    return Print(module);
  }

  // Takes the runner, so that an interactive host sees the end at once.
  absl::Status Decide(std::unique_ptr<Runner> runner, xla::HloModule& module) {
    if (!options_.plan_output.empty() || !options_.plan.empty()) {
      products_[kInputFingerprint] = Fingerprint(module);
    }
    if (options_.profile_loops) {
      ABSL_RETURN_IF_ERROR(
          AsStock("profiling it", options_.run_timeout_secs, [&] {
            return input_->Profile(module);
          }).status());
    }
    EpisodeOptions watched = episode_options_;
    watched.on_work = [&](absl::string_view work) {
      if (work.empty()) return progress_.Begin("deciding", Blame::kPlan);
      progress_.Begin(std::string(work), Blame::kPlan, pass_timeout_secs_);
    };
    watched.on_work("");
    PolicyPass pass(&problem_, runner.get(), std::move(watched));
    ABSL_RETURN_IF_ERROR(pass.Run(&module).status());
    episode_ = pass.episode();
    // Whoever asks for stock XLA, or names the actions, needs no reason.
    if (options_.replays() || options_.policy == "default" ||
        !episode_.actions.empty()) {
      episode_.note.clear();
    }
    if (const auto warnings = episode_.Warnings(); !warnings.empty()) {
      products_[kWarning] =
          absl::StrCat(source_.name, ": ", absl::StrJoin(warnings, "; "));
    }
    if (!episode_.note.empty()) {
      products_[kWarning] = absl::StrCat(
          source_.name, " gets the empty plan, because ", episode_.note);
    }
    products_[kPlan] = PrintPlan(episode_, products_[kInputFingerprint]);
    return absl::OkStatus();
  }

  // Runs a step whose failure is the plan's fault, if there is a plan.
  template <typename Step>
  auto UnderPlan(absl::string_view doing, double timeout_secs, Step step)
      -> decltype(step()) {
    if (episode_.actions.empty()) return AsStock(doing, 0, step);
    const std::string activity =
        absl::StrCat(doing, " after the actions '",
                     absl::StrJoin(episode_.actions, ","), "'");
    progress_.Begin(activity, Blame::kPlan, timeout_secs);
    auto result = step();
    if (result.ok()) return result;
    return absl::AbortedError(
        absl::StrCat(activity, " failed: ", result.status().message()));
  }

  template <typename Step>
  auto AsStock(absl::string_view doing, double timeout_secs, Step step)
      -> decltype(step()) {
    progress_.Begin(absl::StrCat(source_.name, ": ", doing), Blame::kInput,
                    timeout_secs);
    auto result = step();
    if (result.ok()) return result;
    return absl::InvalidArgumentError(
        absl::StrCat(source_.name, ": ", result.status().message()));
  }

  absl::Status Finish(ModulePtr module) {
    const bool wants_reward =
        !options_.training_log.empty() && options_.log_reward;
    const bool must_run = options_.measure || options_.validate;
    Bench* bench = nullptr;
    if (must_run || wants_reward) {
      const absl::StatusOr<Bench*> made =
          AsStock("running it", options_.run_timeout_secs,
                  [&] { return input_->GetBench(); });
      if (made.ok()) {
        bench = *made;
      } else if (must_run) {
        return made.status();
      } else {
        products_[kWarning] = absl::StrCat("the training log has no reward: ",
                                           made.status().message());
      }
    }

    if (options_.stage == "rewritten") ABSL_RETURN_IF_ERROR(Print(*module));
    Program program;
    if (options_.stage != "rewritten" || bench != nullptr || options_.predict) {
      ABSL_ASSIGN_OR_RETURN(
          program, UnderPlan("lowering the module", pass_timeout_secs_, [&] {
            return LowerAfter(problem_, episode_, std::move(module));
          }));
    }
    if (options_.stage == "hlo") {
      ABSL_RETURN_IF_ERROR(Print(*program.module));
    } else if (options_.stage != "rewritten") {
      ABSL_ASSIGN_OR_RETURN(
          products_[kModule],
          UnderPlan("generating code", options_.run_timeout_secs, [&] {
            return PrintLateStage(options_.stage, program.module->Clone(""));
          }));
    }

    if (options_.predict) {
      progress_.Begin(absl::StrCat(source_.name, ": predicting its time"),
                      Blame::kInput, options_.run_timeout_secs);
      ABSL_ASSIGN_OR_RETURN(const Prediction prediction,
                            input_->Predict(program, options_.cost_model,
                                            options_.profile_loops));
      Report(prediction.ToJson());
    }
    std::optional<float> reward;
    if (bench != nullptr) {
      ABSL_ASSIGN_OR_RETURN(const Measurement measurement,
                            Measure(*bench, std::move(program), wants_reward));
      if (wants_reward) reward = measurement.Reward(options_.objective);
    }
    if (!options_.training_log.empty()) {
      products_[kTrainingLog] = episode_.log.Print(problem_.schema, reward);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Measurement> Measure(Bench& bench, Program program,
                                      bool wants_reward) {
    std::optional<TimerOptions> timer;
    if (options_.measure ||
        (wants_reward && options_.objective == Objective::kRuntime)) {
      timer = TimerOptions{options_.measure_secs};
      timer->counts = options_.measure;
    }
    ABSL_ASSIGN_OR_RETURN(
        const Measurement measurement,
        UnderPlan("running the program",
                  options_.run_timeout_secs + options_.measure_secs,
                  [&] { return bench.Measure(std::move(program), timer); }));
    if (!measurement.agreement.mismatch.empty()) {
      const std::string fault = absl::StrCat(
          "the actions '", absl::StrJoin(episode_.actions, ","),
          "' changed the result: ", measurement.agreement.mismatch);
      // A log has to show what the plan did, and a replay was asked for.
      if (options_.validate ||
          (options_.training_log.empty() && !options_.replays())) {
        return absl::AbortedError(fault);
      }
      products_[kWarning] = fault;
    }
    if (options_.measure) Report(measurement.ToJson());
    return measurement;
  }

  void Report(Json::Value json) {
    json["actions"] = JsonArray(episode_.actions);
    json["threads"] = options_.threads;
    products_[kMeasurement] = PrintJson(json);
  }

  const Options& options_;
  const EpisodeOptions& episode_options_;
  const Problem& problem_;
  const ModuleSource& source_;
  Progress& progress_;
  std::optional<Input> input_;
  double pass_timeout_secs_ = 0;
  Episode episode_;
  std::vector<std::string> products_;
};

}  // namespace

absl::StatusOr<EpisodeOptions> EpisodeOptionsOf(const Options& options,
                                                const Problem& problem) {
  const std::vector<std::string> none;
  EpisodeOptions episode;
  episode.max_steps = options.max_steps;
  episode.at_sites = options.at_sites;
  episode.at_kernels =
      options.at_sites && options.objective == Objective::kMemory;
  episode.lowers = true;
  episode.objective = options.objective;
  ABSL_ASSIGN_OR_RETURN(
      episode.pinned,
      ParseSteps(problem.actions,
                 options.actions.value_or(options.pin.value_or(none))));
  ABSL_ASSIGN_OR_RETURN(
      episode.forbidden,
      ParseSteps(problem.actions, options.forbid.value_or(none)));
  if (absl::c_any_of(episode.forbidden, std::mem_fn(&Step::names_site))) {
    return absl::InvalidArgumentError("--forbid takes actions without a site");
  }
  if (!options.pin.has_value()) return episode;
  for (const Step& step : episode.pinned) {
    if (step.action == kStop ||
        absl::c_linear_search(episode.forbidden, Step{step.action})) {
      return absl::InvalidArgumentError(absl::StrCat(
          "cannot pin '", problem.actions[step.action].name,
          step.action == kStop ? "'; use --actions to give a whole plan"
                               : "' and forbid it too"));
    }
  }
  return episode;
}

absl::StatusOr<std::vector<std::string>> RunCompileJob(
    const Options& options, const EpisodeOptions& episode_options,
    const Problem& problem, const ModuleSource& source,
    absl::FunctionRef<RunnerOr()> make_runner, Progress& progress) {
  return CompileJob(options, episode_options, problem, source, progress)
      .Run(make_runner);
}

}  // namespace xla_ml
