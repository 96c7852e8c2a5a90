// A loop under jax.vmap runs many lanes side by side, none of which reads
// another's values. This finds the axis that they lie along in each array.

#ifndef XLA_ML_PASS_ANALYSIS_LANES_H_
#define XLA_ML_PASS_ANALYSIS_LANES_H_

#include "xla_ml_pass/analysis/part_axes.h"

namespace xla_ml {

// An array: an instruction's result, or one element of it if that is a tuple.
using Array = std::pair<Instruction*, int64_t>;
inline constexpr int64_t kNoElement = -1;

struct Lanes {
  int64_t count = 0;
  // Of the arrays in the loop and of its own result. An axis may be a multiple
  // of `count` long, with each lane's elements together.
  absl::flat_hash_map<Array, int64_t> axes;
  // The loop goes on while any lane does, and keeps the others as they are.
  bool stop_on_their_own = false;

  int64_t AxisOf(Instruction* x, int64_t element = kNoElement) const {
    const auto found = axes.find({x, element});
    return found == axes.end() ? kWhole : found->second;
  }
};

// The most lanes that it has, if there are at least `least`.
std::optional<Lanes> LanesOf(Instruction* loop, int64_t least);

xla::Shape& ShapeOf(const Array& array);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_LANES_H_
