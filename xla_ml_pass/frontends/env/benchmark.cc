#include "xla_ml_pass/frontends/env/benchmark.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_module.h"

namespace xla_ml {

constexpr TimerOptions kTimer = {/*budget_secs=*/0.1, /*min_rounds=*/5};
constexpr size_t kMostRemembered = 1000;

absl::StatusOr<Measurement> Benchmark::MeasureOnce(const Program& program) {
  const std::string fingerprint = program.Fingerprint();
  if (measured_.count(fingerprint)) return measured_[fingerprint];
  ABSL_ASSIGN_OR_RETURN(Bench* const bench, GetBench());
  ABSL_ASSIGN_OR_RETURN(
      const Measurement measurement,
      bench->Measure({program.module->Clone(""), program.codegen_flags},
                     kTimer));
  if (stock_secs_ == 0) stock_secs_ = measurement.timing.stock_secs;
  if (measured_.size() == kMostRemembered) measured_.clear();
  return measured_[fingerprint] = measurement;
}

}  // namespace xla_ml
