#include "xla_ml_pass/frontends/worker/worker.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/analysis/buffer_assignment.h"
#include "xla_ml_pass/analysis/embeddings.h"
#include "xla_ml_pass/cost/kernel_work.h"
#include "xla_ml_pass/cpu/reference.h"
#include "xla_ml_pass/driver/plan_file.h"
#include "xla_ml_pass/frontends/action_info.h"
#include "xla_ml_pass/frontends/input.h"
#include "xla_ml_pass/frontends/worker/compile_options.h"
#include "xla_ml_pass/frontends/worker/deciders.h"
#include "xla_ml_pass/frontends/worker/mining.h"
#include "xla_ml_pass/frontends/worker/surveying.h"
#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/version.h"

namespace xla_ml {
namespace {

namespace m = message;

m::Outcome OutcomeOf(const Episode& episode, const std::string& fingerprint) {
  m::Outcome outcome{.plan = episode.actions,
                     .descriptions = episode.descriptions,
                     .xla_flags = episode.settings.XlaFlags(),
                     .note = episode.note,
                     .dropped = episode.Warnings(),
                     .plan_file = PrintPlan(episode, fingerprint),
                     .wants_kernels = episode.wants_kernels,
                     .instructions = episode.lowered_instructions};
  for (const auto& [op_name, time_share] : episode.places)
    outcome.places.push_back({op_name, time_share});
  return outcome;
}

absl::Status WriteProto(const std::string& path, const xla::HloModule& module) {
  return WriteFile(path, PrintModule(module, ModuleFormat::kBinaryProto));
}

class Worker : public Responder {
 public:
  Worker(const Problem& problem, RunnerFactory make_embedded)
      : problem_(problem), deciders_(problem, make_embedded) {}

  std::optional<absl::StatusOr<Json::Value>> Handle(
      const Json::Value& request) override {
    return Dispatch<m::Describe, m::Inspect, m::Relate, m::Decide,
                    m::RewriteModule, m::OrderKernels, m::CountMemory,
                    m::SurveySites, m::Mine, m::Log, m::LowerPlan, m::Predict,
                    m::RunPlan, m::Measure>(request, *this);
  }

  absl::StatusOr<m::CompilerInfo> Answer(const m::Describe&) const {
    return m::CompilerInfo{
        XlaVersion(),
        AvailableCores(),
        DescribeActions(absl::MakeSpan(problem_.actions).subspan(1)),
        KernelGraph::FeatureNames(),
        {std::begin(kAmountNames), std::end(kAmountNames)}};
  }

  absl::StatusOr<m::ModuleInfo> Answer(const m::Inspect& request) {
    ABSL_ASSIGN_OR_RETURN(const ModulePtr module, Load(request.subject));
    m::ModuleInfo info{Fingerprint(*module), module->instruction_count()};
    if (request.widens) {
      ABSL_ASSIGN_OR_RETURN(info.changes, WidenFloats(*module));
    } else if (request.profiles) {
      ABSL_ASSIGN_OR_RETURN(info.changes, input_->Profile(*module));
    }
    if (request.output.has_value())
      ABSL_RETURN_IF_ERROR(WriteProto(*request.output, *module));
    return info;
  }

  absl::StatusOr<m::Relations> Answer(const m::Relate& request) {
    ABSL_ASSIGN_OR_RETURN(const ModulePtr module, Load(request.subject));
    return m::Relations{CountRelations(*module)};
  }

  absl::StatusOr<m::Outcome> Answer(const m::Decide& request) {
    ABSL_ASSIGN_OR_RETURN(const ModulePtr module, Load(request.subject));
    const std::string fingerprint = Fingerprint(*module);
    ABSL_ASSIGN_OR_RETURN(Episode episode,
                          deciders_.Run(request.decider, *module));
    if (request.decider.policy.empty()) episode.note.clear();
    return OutcomeOf(episode, fingerprint);
  }

  absl::StatusOr<m::Outcome> Answer(const m::RewriteModule& request) {
    ABSL_ASSIGN_OR_RETURN(const ModulePtr module,
                          Load(request.subject, request.compile_options));
    const std::string fingerprint = Fingerprint(*module);
    ABSL_ASSIGN_OR_RETURN(
        const Episode episode,
        deciders_.Run(request.decider, *module, /*lowers=*/false));
    if (episode.rewrote_module)
      ABSL_RETURN_IF_ERROR(WriteProto(request.output, *module));
    if (!episode.settings.empty())
      ABSL_RETURN_IF_ERROR(
          AddSettings(episode.settings, request.compile_options));
    m::Outcome outcome = OutcomeOf(episode, fingerprint);
    outcome.program = Fingerprint(*module, outcome.xla_flags);
    return outcome;
  }

  absl::StatusOr<m::Ordered> Answer(const m::OrderKernels& request) {
    ABSL_ASSIGN_OR_RETURN(const ModulePtr module, Load(request.subject));
    ABSL_ASSIGN_OR_RETURN(const ModulePtr lowered,
                          Load({request.lowered, request.subject.threads},
                               request.compile_options));
    ABSL_ASSIGN_OR_RETURN(const EpisodeOptions options,
                          deciders_.OptionsOf(request.decider));
    Runner* policy = nullptr;
    if (!request.decider.policy.empty()) {
      ABSL_ASSIGN_OR_RETURN(policy, deciders_.PolicyOf(request.decider));
    }
    ABSL_ASSIGN_OR_RETURN(const int64_t before, TemporaryBytes(*lowered));
    ABSL_ASSIGN_OR_RETURN(
        const Episode episode,
        OrderKernels(problem_, policy, *module, *lowered, options));
    ABSL_ASSIGN_OR_RETURN(const int64_t after, TemporaryBytes(*lowered));
    ABSL_RETURN_IF_ERROR(WriteProto(request.lowered, *lowered));
    return m::Ordered{OutcomeOf(episode, ""), before, after};
  }

  absl::StatusOr<m::Memory> Answer(const m::CountMemory& request) {
    ABSL_ASSIGN_OR_RETURN(ModulePtr module,
                          Load(request.subject, request.compile_options));
    ABSL_RETURN_IF_ERROR(
        deciders_.Run({.plan = request.plan}, *module, /*lowers=*/false)
            .status());
    ABSL_RETURN_IF_ERROR(ImitateForeign(*module));
    ABSL_ASSIGN_OR_RETURN(module, problem_.lower(std::move(module)));
    ABSL_ASSIGN_OR_RETURN(const int64_t bytes, TemporaryBytes(*module));
    return m::Memory{bytes, MostScratchBytes(*module)};
  }

  absl::StatusOr<m::Surveyed> Answer(const m::SurveySites& request) {
    ABSL_ASSIGN_OR_RETURN(const ModulePtr module, Load(request.subject));
    return AnswerSurvey(problem_, deciders_, request, *module);
  }

  absl::StatusOr<m::Mined> Answer(const m::Mine& request) {
    ABSL_ASSIGN_OR_RETURN(const ModulePtr module, Load(request.subject));
    return AnswerMine(request, *module);
  }

  absl::StatusOr<m::Done> Answer(const m::Log& request) {
    ABSL_ASSIGN_OR_RETURN(const ModulePtr module, Load(request.subject));
    ABSL_ASSIGN_OR_RETURN(const Episode episode,
                          deciders_.Run(request.decider, *module));
    ABSL_RETURN_IF_ERROR(WriteFile(
        request.output, episode.log.Print(problem_.schema, std::nullopt)));
    return m::Done();
  }

  absl::StatusOr<m::Lowered> Answer(const m::LowerPlan& request) {
    ABSL_RETURN_IF_ERROR(Lower(request.subject, request.plan));
    m::Lowered lowered{latest_->program.Fingerprint()};
    if (request.with_graph) {
      const xla::HloModule& module = *latest_->program.module;
      lowered.graph = KernelGraph::Of(module).ToJson();
      ABSL_ASSIGN_OR_RETURN(lowered.graph["analytical_secs"],
                            AnalyticalSeconds(module));
    }
    return lowered;
  }

  absl::StatusOr<m::Prediction> Answer(const m::Predict& request) {
    ABSL_ASSIGN_OR_RETURN(ModulePtr module, Load(request.subject));
    ABSL_ASSIGN_OR_RETURN(const Episode episode,
                          deciders_.Run(request.decider, *module));
    ABSL_ASSIGN_OR_RETURN(const Program program,
                          LowerAfter(problem_, episode, std::move(module)));
    ABSL_ASSIGN_OR_RETURN(const Prediction found,
                          input_->Predict(program, request.cost_model));
    m::Prediction prediction{
        .plan = episode.actions,
        .program = program.Fingerprint(),
        .time_secs = found.secs(),
        .speedup = found.speedup,
        .doubt = found.doubt,
        .log_speedups = found.log_speedups,
        .instructions = program.module->instruction_count(),
        .sites = deciders_.steered_sites()};
    if (request.counts_memory) {
      ABSL_ASSIGN_OR_RETURN(prediction.temp_bytes,
                            TemporaryBytes(*program.module));
      prediction.scratch_bytes = MostScratchBytes(*program.module);
    }
    return prediction;
  }

  absl::StatusOr<m::Outputs> Answer(const m::RunPlan& request) {
    ABSL_ASSIGN_OR_RETURN(Bench* const bench,
                          BenchFor(request.subject, request.plan));
    Latest lowered = *std::exchange(latest_, {});
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> arrays,
                          bench->Outputs(std::move(lowered.program.module)));
    ABSL_RETURN_IF_ERROR(WriteFile(request.output, absl::StrJoin(arrays, "")));
    m::Outputs outputs;
    for (const std::string& array : arrays)
      outputs.sizes.push_back(array.size());
    return outputs;
  }

  absl::StatusOr<m::Measurement> Answer(const m::Measure& request) {
    ABSL_ASSIGN_OR_RETURN(Bench* const bench,
                          BenchFor(request.subject, request.plan));
    Latest lowered = *std::exchange(latest_, {});
    if (request.twin) lowered.program.codegen_flags += " twin";
    std::optional<TimerOptions> timer;
    if (const auto& asked = request.timer; asked.has_value()) {
      timer = {asked->budget_secs, static_cast<int>(asked->min_rounds),
               asked->hopeless_speedup, asked->counts};
    }
    ABSL_ASSIGN_OR_RETURN(const Measurement found,
                          bench->Measure(std::move(lowered.program), timer));
    m::Measurement measurement;
    Decode(found.ToJson(), measurement);
    if (measurement.counters.isNull()) measurement.counters = Json::objectValue;
    // Only here: in a new process, LLVM's start-up would count against stock
    // XLA.
    measurement.stock.compile_secs =
        found.stock.lowering_secs + found.stock.codegen_secs;
    measurement.optimized.compile_secs = lowered.secs + found.plan.codegen_secs;
    if (request.interprets && !measurement.mismatch.empty()) {
      ABSL_ASSIGN_OR_RETURN(const Agreement agreement,
                            bench->CompareWithInterpreter());
      measurement.stock_is_wrong = agreement.mismatch.empty();
    }
    return measurement;
  }

 private:
  // A Measure mostly follows a LowerPlan of the same plan.
  struct Latest {
    std::vector<std::string> plan;
    Program program;
    double secs;  // Of the episode and XLA's passes.
  };

  absl::Status Select(const m::Subject& subject) {
    ABSL_ASSIGN_OR_RETURN(ModuleSource source, ReadModuleSource(subject.path));
    const int threads = subject.threads.value_or(AvailableCores());
    const std::string arguments = subject.arguments.value_or("");
    if (!input_.has_value() || !input_->Is(source, threads, arguments)) {
      latest_.reset();
      input_.emplace(std::move(source), threads, arguments);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<ModulePtr> Load(const m::Subject& subject) {
    ABSL_RETURN_IF_ERROR(Select(subject));
    return input_->Load();
  }

  // Under the flags of another XLA's user.
  absl::StatusOr<ModulePtr> Load(const m::Subject& subject,
                                 const std::string& compile_options) {
    ABSL_RETURN_IF_ERROR(Select(subject));
    ABSL_ASSIGN_OR_RETURN(const auto flags, ReadUserFlags(compile_options));
    return input_->Load(&flags);
  }

  absl::Status Lower(const m::Subject& subject,
                     const std::vector<std::string>& plan) {
    ABSL_RETURN_IF_ERROR(Select(subject));
    if (latest_.has_value() && latest_->plan == plan) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(ModulePtr module, input_->Load());
    const absl::Time start = absl::Now();
    ABSL_ASSIGN_OR_RETURN(const Episode episode,
                          deciders_.Run({.plan = plan}, *module));
    ABSL_ASSIGN_OR_RETURN(Program program,
                          LowerAfter(problem_, episode, std::move(module)));
    latest_ = {plan, std::move(program),
               absl::ToDoubleSeconds(absl::Now() - start)};
    return absl::OkStatus();
  }

  absl::StatusOr<Bench*> BenchFor(const m::Subject& subject,
                                  const std::vector<std::string>& plan) {
    ABSL_RETURN_IF_ERROR(Select(subject));
    ABSL_ASSIGN_OR_RETURN(Bench* const bench, input_->GetBench());
    ABSL_RETURN_IF_ERROR(Lower(subject, plan));
    return bench;
  }

  const Problem& problem_;
  Deciders deciders_;
  std::optional<Input> input_;
  std::optional<Latest> latest_;
};

}  // namespace

std::unique_ptr<Responder> MakeWorker(const Problem& problem,
                                      RunnerFactory make_embedded) {
  return std::make_unique<Worker>(problem, make_embedded);
}

}  // namespace xla_ml
