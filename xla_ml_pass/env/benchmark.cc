#include "xla_ml_pass/env/benchmark.h"

#include "absl/status/status_macros.h"
#include "xla/debug_options_flags.h"
#include "xla/hlo/ir/hlo_module.h"

namespace xla_ml {
namespace {

constexpr TimerOptions kTimer = {/*budget_secs=*/0.1, /*min_rounds=*/5};
constexpr size_t kMostRemembered = 1000;

}  // namespace

Benchmark::Benchmark(ModuleSource source, int threads, std::string arguments)
    : source_(std::move(source)),
      threads_(threads),
      arguments_(std::move(arguments)) {}

Benchmark::~Benchmark() = default;

absl::StatusOr<ModulePtr> Benchmark::Load() const {
  // XLA_FLAGS would make a state mean something else in another process.
  return LoadModule(source_, xla::DefaultDebugOptionsIgnoringFlags(), threads_);
}

absl::StatusOr<Measurement> Benchmark::Measure(
    const xla::HloModule& lowered, const std::string& codegen_flags) {
  const std::string program = Fingerprint(lowered, codegen_flags);
  if (measured_.count(program)) return measured_[program];
  if (bench_ == nullptr) {
    ABSL_ASSIGN_OR_RETURN(bench_, Bench::Create([this] { return Load(); },
                                                /*seed=*/0, arguments_));
  }
  ABSL_ASSIGN_OR_RETURN(
      const Measurement measurement,
      bench_->Measure(lowered.Clone(""), codegen_flags, kTimer));
  if (stock_secs_ == 0) stock_secs_ = measurement.timing.stock_secs;
  if (measured_.size() == kMostRemembered) measured_.clear();
  return measured_[program] = measurement;
}

double Benchmark::Seconds(const Measurement& measurement) const {
  return stock_secs_ / measurement.timing.speedup;
}

absl::StatusOr<Prediction> Benchmark::Predict(const xla::HloModule& lowered) {
  if (!predictor_.has_value()) {
    ABSL_ASSIGN_OR_RETURN(const auto model, CostModel::Load(""));
    ABSL_ASSIGN_OR_RETURN(ModulePtr stock, Load());
    ABSL_ASSIGN_OR_RETURN(stock, Lower(std::move(stock)));
    predictor_.emplace(model, *stock);
  }
  return predictor_->Predict(lowered);
}

}  // namespace xla_ml
