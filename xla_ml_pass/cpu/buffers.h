#ifndef XLA_ML_PASS_CPU_BUFFERS_H_
#define XLA_ML_PASS_CPU_BUFFERS_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "xla_ml_pass/cpu/array.h"

namespace xla {
class Shape;
}  // namespace xla

namespace xla_ml {

// Page-aligned zeros. It fails, where the kernel would kill us later, if the
// machine lacks the room.
absl::StatusOr<std::shared_ptr<std::byte>> AllocateBuffer(size_t bytes);

// Allocates one for each array in `shape`, in XLA's order.
absl::Status AppendArrays(const xla::Shape& shape, std::vector<Array>& arrays);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_BUFFERS_H_
