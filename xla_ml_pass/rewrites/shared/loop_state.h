#ifndef XLA_ML_PASS_REWRITES_SHARED_LOOP_STATE_H_
#define XLA_ML_PASS_REWRITES_SHARED_LOOP_STATE_H_

#include <functional>

#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {

// Another form for an array of a loop's state, in `parts` arrays.
struct Recoding {
  int64_t parts;
  std::function<Instructions(Instruction*)> encode;
  std::function<Instruction*(const Instructions&)> decode;
};

// Has every loop carry its arrays as `choose` says, given each as the body
// reads it. They are encoded and decoded at each end of the loop and of its
// body, and the caller then cancels those.
absl::Status RecodeLoops(
    xla::HloModule& module,
    absl::FunctionRef<std::optional<Recoding>(const Instruction*)> choose);

// False for an array that a trip reads or writes only in part: decoding it for
// that would cost each trip the whole array.
bool IsUsedWhole(const Instruction* element);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_LOOP_STATE_H_
