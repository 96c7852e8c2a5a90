#ifndef XLA_ML_PASS_FRONTENDS_ENV_BENCHMARK_H_
#define XLA_ML_PASS_FRONTENDS_ENV_BENCHMARK_H_

#include <map>
#include <string>

#include "xla_ml_pass/frontends/input.h"

namespace xla_ml {

// The module that episodes start from, with the measurements that they share.
class Benchmark : public Input {
 public:
  using Input::Input;

  // One program is measured once, so an action that changes nothing earns
  // exactly nothing.
  absl::StatusOr<Measurement> MeasureOnce(const Program& program);

  // Seconds on one scale for all its programs: stock XLA's first time, over the
  // speed-up. So the machine's drift between two measurements cancels.
  double Seconds(const Measurement& measurement) const {
    return stock_secs_ / measurement.timing.speedup;
  }

 private:
  std::map<std::string, Measurement> measured_;
  double stock_secs_ = 0;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_ENV_BENCHMARK_H_
