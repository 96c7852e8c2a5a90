#ifndef XLA_ML_PASS_CPU_MEASUREMENT_H_
#define XLA_ML_PASS_CPU_MEASUREMENT_H_

#include <cstdint>
#include <string>

#include "xla_ml_pass/cpu/agreement.h"
#include "xla_ml_pass/cpu/timer.h"
#include "xla_ml_pass/support/json.h"
#include "xla_ml_pass/support/objective.h"

namespace xla_ml {

// Added to temporaries in a ratio, because a program can have none at all.
inline constexpr double kPageBytes = 4096;

struct Footprint {
  int64_t temp_bytes = 0;
  int64_t instructions = 0;
  double lowering_secs = 0;  // Known for stock XLA only.
  double codegen_secs = 0;
};

// A plan's program beside stock XLA's.
struct Measurement {
  Footprint stock;
  Footprint plan;
  Agreement agreement;
  Timing timing;
  Json::Value counters = {};  // As CountPair gives them, if they were read.

  // The log of stock XLA's cost over the plan's: 0 for stock, higher is better.
  double Reward(Objective objective) const;

  Json::Value ToJson() const;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_MEASUREMENT_H_
