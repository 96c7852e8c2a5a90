#ifndef XLA_ML_PASS_CPU_LOOP_PROFILE_H_
#define XLA_ML_PASS_CPU_LOOP_PROFILE_H_

#include "xla_ml_pass/cpu/bench.h"

namespace xla_ml {

// Runs `module` as a Bench would, and notes in it the mean trips of each loop
// whose count depends on data. Returns how many such loops it has; with none it
// runs nothing. One thread at a time may call it.
absl::StatusOr<int> ProfileLoops(xla::HloModule& module, uint64_t seed,
                                 const std::string& arguments_folder);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_LOOP_PROFILE_H_
