#ifndef XLA_ML_PASS_FRONTENDS_CLI_COMPILE_JOB_H_
#define XLA_ML_PASS_FRONTENDS_CLI_COMPILE_JOB_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "xla_ml_pass/driver/episode.h"
#include "xla_ml_pass/frontends/cli/options.h"
#include "xla_ml_pass/frontends/cli/supervisor.h"
#include "xla_ml_pass/module/module_io.h"
#include "xla_ml_pass/policy/runner.h"

namespace xla_ml {

// Indices into what RunCompileJob returns.
enum Product {
  kModule,
  kPlan,
  kTrainingLog,
  kMeasurement,
  kInputFingerprint,
  kWarning,
  kNumProducts
};

// With the steps of --actions or --pin. Every error is a usage error.
absl::StatusOr<EpisodeOptions> EpisodeOptionsOf(const Options& options,
                                                const Problem& problem);

// Takes one module through all that `options` ask for. It writes no file, so
// that a job which fails leaves nothing behind. An error with code kAborted is
// the plan's fault: stock XLA may still succeed.
absl::StatusOr<std::vector<std::string>> RunCompileJob(
    const Options& options, const EpisodeOptions& episode_options,
    const Problem& problem, const ModuleSource& source,
    absl::FunctionRef<RunnerOr()> make_runner, Progress& progress);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_CLI_COMPILE_JOB_H_
