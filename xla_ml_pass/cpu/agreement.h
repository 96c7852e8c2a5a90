#ifndef XLA_ML_PASS_CPU_AGREEMENT_H_
#define XLA_ML_PASS_CPU_AGREEMENT_H_

#include <string>
#include <vector>

#include "xla_ml_pass/cpu/array.h"

namespace xla_ml {

struct Agreement {
  // Empty if the outputs agree; else which one differs, and by how much.
  std::string mismatch;
  // The largest difference, relative to the largest element of its output.
  double largest_error = 0;
  // Rounding alone changes the integers, NaN or infinities of stock XLA's own
  // outputs, so a mismatch shows no fault.
  bool is_unstable = false;
};

// Compares `actual` with stock XLA's outputs. Integers, NaN and infinities must
// be equal. A float may be off by its type's tolerance, plus a multiple of how
// far stock XLA is from each of `perturbed`: its own outputs with more
// precision, or with the last bits of its inputs or sums changed. Rounding
// cannot be asked to matter less than that.
Agreement Compare(const std::vector<Array>& expected,
                  const std::vector<std::vector<Array>>& perturbed,
                  const std::vector<Array>& actual);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_AGREEMENT_H_
