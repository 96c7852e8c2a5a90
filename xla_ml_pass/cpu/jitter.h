#ifndef XLA_ML_PASS_CPU_JITTER_H_
#define XLA_ML_PASS_CPU_JITTER_H_

#include <cstdint>

#include "absl/status/status.h"

namespace xla {
class HloModule;
}

namespace xla_ml {

// Moves the result of each f32 or f64 sum by one to three units in the last
// place, as adding in another order would. How far the outputs then move shows
// how much a program magnifies that, as one that subtracts two sums does.
absl::Status JitterSums(xla::HloModule& module, uint64_t seed);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_JITTER_H_
