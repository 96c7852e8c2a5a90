#ifndef XLA_ML_PASS_CPU_COUNTERS_H_
#define XLA_ML_PASS_CPU_COUNTERS_H_

#include "xla_ml_pass/cpu/timer.h"
#include "xla_ml_pass/support/json.h"

namespace xla_ml {

// The kernel's counters for one run of each side, over all this process's
// threads: {"stock": {...}, "optimized": {...}}. Those that it does not give
// are left out, and "unavailable" then says which, and why.
// Nothing, if a run failed.
std::optional<Json::Value> CountPair(const TimedRun& stock,
                                     const TimedRun& plan);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_COUNTERS_H_
