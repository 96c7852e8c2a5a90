// Measures what the embedded policy adds to a compilation:
//
//   benchmark_overhead MODULE...
//
// The overhead is all of an episode but its rewrites: features, masks,
// decisions and applying the settings. It is given as a share of stock XLA's
// time for the module, passes and code generation together.

#include <algorithm>
#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "xla/debug_options_flags.h"
#include "xla/service/executable.h"
#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/driver/episode.h"
#include "xla_ml_pass/embedded/embedded_runner.h"
#include "xla_ml_pass/module/module_io.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/quiet_start.h"

namespace xla_ml {
namespace {

double SecsSince(absl::Time start) {
  return absl::ToDoubleSeconds(absl::Now() - start);
}

// Keeps every observation, to time the decisions apart afterwards.
struct RecordingRunner : Runner {
  absl::StatusOr<Decision> Decide(const Observation& observation) override {
    observations.push_back(observation);
    return policy->Decide(observation);
  }
  bool decides_sites() const override { return policy->decides_sites(); }
  std::unique_ptr<Runner> policy;
  std::vector<Observation> observations;
};

absl::StatusOr<double> OverheadShare(const Problem& problem, Runner& runner,
                                     const std::string& path) {
  ModuleSource source{path, "", FormatOfPath(path)};
  ABSL_ASSIGN_OR_RETURN(source.bytes, ReadFile(path));
  const xla::DebugOptions options = xla::GetDebugOptionsFromFlags();
  ABSL_ASSIGN_OR_RETURN(ModulePtr ours,
                        LoadModule(source, options, AvailableCores()));
  ModulePtr stock = ours->Clone("");

  absl::Time start = absl::Now();
  ABSL_ASSIGN_OR_RETURN(stock, Lower(std::move(stock)));
  ABSL_ASSIGN_OR_RETURN(const auto executable, GenerateCode(std::move(stock)));
  const double compile_secs = SecsSince(start);

  start = absl::Now();
  ABSL_ASSIGN_OR_RETURN(const Episode episode,
                        RunEpisode(problem, runner, *ours));
  return (SecsSince(start) - episode.rewrite_secs) / compile_secs;
}

void PrintSpread(absl::string_view what, std::vector<double> values,
                 double scale, absl::string_view unit) {
  std::sort(values.begin(), values.end());
  std::cout << absl::StrFormat("%s (%d): median %.2f%s, worst %.2f%s\n", what,
                               values.size(), scale * values[values.size() / 2],
                               unit, scale * values.back(), unit);
}

absl::Status Benchmark(const std::vector<std::string>& paths) {
  if (paths.empty()) {
    return absl::InvalidArgumentError("usage: benchmark_overhead MODULE...");
  }
  const Problem problem = CpuProblem();
  RecordingRunner runner;
  ABSL_ASSIGN_OR_RETURN(runner.policy, MakeEmbeddedRunner(problem.schema));
  std::vector<double> shares;
  for (const std::string& path : paths) {
    ABSL_ASSIGN_OR_RETURN(shares.emplace_back(),
                          OverheadShare(problem, runner, path));
  }
  constexpr int kRepeats = 1000;
  std::vector<double> decision_secs;
  for (const Observation& observation : runner.observations) {
    const absl::Time start = absl::Now();
    for (int i = 0; i < kRepeats; ++i) {
      ABSL_RETURN_IF_ERROR(runner.policy->Decide(observation).status());
    }
    decision_secs.push_back(SecsSince(start) / kRepeats);
  }
  PrintSpread("One decision", decision_secs, 1e6, " us");
  PrintSpread("Features and decisions, of compile time", shares, 100, "%");
  return absl::OkStatus();
}

}  // namespace
}  // namespace xla_ml

int main(int argc, char** argv) {
  xla_ml::EndQuietStart();
  const absl::Status status = xla_ml::Benchmark({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return !status.ok();
}
