#include "xla_ml_pass/frontends/cli/command.h"

#include <unistd.h>

#include <csignal>
#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "xla_ml_pass/driver/plan_file.h"
#include "xla_ml_pass/frontends/cli/compile_job.h"
#include "xla_ml_pass/frontends/cli/listings.h"
#include "xla_ml_pass/module/hlo_text.h"
#include "xla_ml_pass/module/xla_flags.h"
#include "xla_ml_pass/rules/rule_set.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/lifetime.h"
#include "xla_ml_pass/support/quiet_start.h"
#include "xla_ml_pass/support/text.h"
#include "xla_ml_pass/support/version.h"

namespace xla_ml {
namespace {

using Products = std::vector<std::string>;

void Warn(absl::string_view message) {
  std::cerr << "hlo-opt-ml: warning: " << message << "\n";
}

absl::Status WriteStdout(absl::string_view text) {
  return WriteAll(STDOUT_FILENO, text, "standard output");
}

absl::Status CheckNames(const Options& options, const Problem& problem) {
  ABSL_RETURN_IF_ERROR(EpisodeOptionsOf(options, problem).status());
  if (options.passes.has_value()) {
    ABSL_RETURN_IF_ERROR(FindPasses(*options.passes).status());
  }
  return CheckXlaFlags(options.xla_flags);
}

class Command {
 public:
  Command(const Options& options, const Problem& problem,
          RunnerFactory make_embedded)
      : options_(options), problem_(problem), make_embedded_(make_embedded) {}

  absl::Status Run() {
    ABSL_ASSIGN_OR_RETURN(episode_options_,
                          EpisodeOptionsOf(options_, problem_));
    if (!options_.rules.empty()) ABSL_RETURN_IF_ERROR(UseRules(options_.rules));
    if (!options_.plan.empty()) {
      ABSL_ASSIGN_OR_RETURN(plan_, ReadPlan(problem_.actions, options_.plan));
      episode_options_.pinned = plan_.steps;
    }

    ModuleSource source{options_.input == "-" ? "<stdin>" : options_.input, "",
                        options_.format};
    ABSL_ASSIGN_OR_RETURN(source.bytes, ReadFile(options_.input));
    if (!options_.split_input_file) {
      ABSL_ASSIGN_OR_RETURN(const Products products, Compile(source));
      return Write(products);
    }
    std::vector<std::string> modules;
    for (std::string& part : SplitHloText(CleanText(source.bytes))) {
      source.bytes = std::move(part);
      ABSL_ASSIGN_OR_RETURN(Products products, Compile(source));
      if (!products[kWarning].empty()) Warn(products[kWarning]);
      modules.push_back(std::move(products[kModule]));
    }
    Products joined(kNumProducts);
    joined[kModule] = absl::StrJoin(modules, "// -----\n");
    return Write(joined);
  }

 private:
  RunnerOr MakeRunner() const {
    if (options_.replays() || options_.policy == "default") return nullptr;
    if (!options_.interactive_channel_base.empty()) {
      return MakeInteractiveRunner(problem_.schema,
                                   options_.interactive_channel_base);
    }
    if (options_.policy == "embedded") {
      return make_embedded_(problem_.schema, options_.objective);
    }
    return MakeSavedModelRunner(problem_.schema, options_.policy,
                                options_.seed);
  }

  absl::StatusOr<Products> Compile(const ModuleSource& source) const {
    const auto attempt = [&](const EpisodeOptions& episode_options,
                             absl::FunctionRef<RunnerOr()> make_runner) {
      return RunSupervised([&](Progress& progress) {
        return RunCompileJob(options_, episode_options, problem_, source,
                             make_runner, progress);
      });
    };
    absl::StatusOr<Products> products =
        attempt(episode_options_, [&] { return MakeRunner(); });
    if (!absl::IsAborted(products.status())) return products;
    const absl::Status failure = WithContext(source.name, products.status());
    if (options_.replays()) return failure;
    EpisodeOptions unpinned = episode_options_;
    unpinned.pinned.clear();
    products = attempt(unpinned, []() -> RunnerOr { return nullptr; });
    // If stock XLA fails too, the action was not the cause.
    if (products.ok()) {
      Warn(absl::StrCat(failure.message(), "; using stock XLA instead"));
    }
    return products;
  }

  absl::Status Write(const Products& products) const {
    if (!products[kWarning].empty()) Warn(products[kWarning]);
    if (!plan_.xla_version.empty() && plan_.xla_version != XlaVersion()) {
      Warn(absl::StrCat(options_.plan, " was made with ", plan_.xla_version,
                        ", and this is ", XlaVersion(), "; measure it again"));
    }
    if (!plan_.input_fingerprint.empty() && !options_.split_input_file &&
        plan_.input_fingerprint != products[kInputFingerprint]) {
      Warn(absl::StrCat(options_.plan,
                        " was made for another module; measure it again"));
    }
    for (const auto& [path, product] :
         {std::pair(options_.output, kModule),
          std::pair(options_.plan_output, kPlan),
          std::pair(options_.training_log, kTrainingLog)}) {
      if (!path.empty())
        ABSL_RETURN_IF_ERROR(WriteFile(path, products[product]));
    }
    if (options_.measure || options_.predict)
      return WriteStdout(products[kMeasurement]);
    return WriteStdout(options_.output.empty() ? products[kModule] : "");
  }

  const Options& options_;
  const Problem& problem_;
  const RunnerFactory make_embedded_;
  StoredPlan plan_;
  EpisodeOptions episode_options_;
};

}  // namespace

int RunCommand(int argc, char** argv, const Problem& problem,
               RunnerFactory make_embedded) {
  DieWithPythonParent();
  std::signal(SIGPIPE, SIG_IGN);
  // So that a limit on file size is an error, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  const absl::StatusOr<Options> options = ParseOptions({argv + 1, argv + argc});
  const absl::Status usage =
      options.ok() ? CheckNames(*options, problem) : options.status();
  // Only now, because XLA's flag parser logs its own version of our error.
  EndQuietStart();
  if (!usage.ok()) {
    std::cerr << "hlo-opt-ml: " << usage.message()
              << "\nhlo-opt-ml --help lists the flags.\n";
    return 2;
  }
  const std::string listing = Listing(*options, problem);
  const absl::Status status =
      listing.empty() ? Command(*options, problem, make_embedded).Run()
                      : WriteStdout(listing);
  if (!status.ok()) std::cerr << "hlo-opt-ml: " << status.message() << "\n";
  return !status.ok();
}

}  // namespace xla_ml
