#ifndef XLA_ML_PASS_CPU_ARGUMENTS_H_
#define XLA_ML_PASS_CPU_ARGUMENTS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace xla {
class Shape;
}

namespace xla_ml {

// Reads a module's real arguments. N.npy in `folder` is the value of array N of
// `parameters`, with tuples flattened; any may be missing. Returns the bytes of
// each, in its parameter's layout.
absl::StatusOr<std::map<size_t, std::string>> ReadArguments(
    const std::string& folder, const std::vector<xla::Shape>& parameters);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_ARGUMENTS_H_
