// What XLA's back end will do with the buffers of a lowered module. Nothing
// here generates code or changes the module.

#ifndef XLA_ML_PASS_ANALYSIS_BUFFER_ASSIGNMENT_H_
#define XLA_ML_PASS_ANALYSIS_BUFFER_ASSIGNMENT_H_

#include "absl/status/statusor.h"

namespace xla {
class BufferValue;
class HloInstruction;
class HloModule;
class HloSchedule;
}  // namespace xla

namespace xla_ml {

int64_t BufferBytes(const xla::BufferValue& buffer);

// The order in which it will run the kernels.
absl::StatusOr<xla::HloSchedule> Schedule(xla::HloModule& module);

absl::StatusOr<int64_t> TemporaryBytes(xla::HloModule& lowered);

// The buffer assignment leaves out what the library allocates for the values
// inside a call. Depending on its version, that is a tile of each or all of it.
int64_t MostScratchBytes(const xla::HloInstruction& call);
// Of the call that may need most.
int64_t MostScratchBytes(const xla::HloModule& lowered);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_BUFFER_ASSIGNMENT_H_
