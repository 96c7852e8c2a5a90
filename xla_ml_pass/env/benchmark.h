#ifndef XLA_ML_PASS_ENV_BENCHMARK_H_
#define XLA_ML_PASS_ENV_BENCHMARK_H_

#include <map>
#include <memory>
#include <string>

#include "xla_ml_pass/cost/cost_model.h"
#include "xla_ml_pass/cpu/bench.h"
#include "xla_ml_pass/module/module_io.h"

namespace xla_ml {

// The module that episodes start from, with what they can share.
class Benchmark {
 public:
  // `arguments` is a folder, or empty. It must last as long as the benchmark.
  Benchmark(ModuleSource source, int threads, std::string arguments);
  ~Benchmark();

  absl::StatusOr<ModulePtr> Load() const;

  // A lowered module beside stock XLA's program. One program is measured once,
  // so an action that changes nothing earns exactly nothing.
  absl::StatusOr<Measurement> Measure(const xla::HloModule& lowered,
                                      const std::string& codegen_flags);

  // Seconds on one scale for all its programs: stock XLA's first time, over the
  // speed-up. So the machine's drift between two measurements cancels.
  double Seconds(const Measurement& measurement) const;

  // What the shipped cost model expects of a lowered module.
  absl::StatusOr<Prediction> Predict(const xla::HloModule& lowered);

 private:
  const ModuleSource source_;
  const int threads_;
  const std::string arguments_;
  std::unique_ptr<Bench> bench_;
  std::map<std::string, Measurement> measured_;
  double stock_secs_ = 0;
  std::optional<Predictor> predictor_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ENV_BENCHMARK_H_
