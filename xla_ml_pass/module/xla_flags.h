#ifndef XLA_ML_PASS_MODULE_XLA_FLAGS_H_
#define XLA_ML_PASS_MODULE_XLA_FLAGS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace xla {
class DebugOptions;
}  // namespace xla

namespace xla_ml {

// Applies flags such as "--xla_dump_to=/tmp/dump".
absl::Status ParseXlaFlags(std::vector<std::string> flags,
                           xla::DebugOptions& options);

// The error that ParseXlaFlags would give.
absl::Status CheckXlaFlags(std::vector<std::string> flags);

// For a scratch copy of a module, whose passes the user did not ask to see.
void ClearDumpFlags(xla::DebugOptions& options);

// Whether XLA keeps a function with several callers whole until it has fused.
bool InlinesAfterFusion(const xla::DebugOptions& flags);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_MODULE_XLA_FLAGS_H_
