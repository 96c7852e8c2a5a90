#ifndef XLA_ML_PASS_SUPPORT_FILES_H_
#define XLA_ML_PASS_SUPPORT_FILES_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "xla_ml_pass/support/limits.h"

namespace xla_ml {

// Reads a whole file; "-" is standard input.
absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     int64_t most_bytes = kMostFileBytes);

// Writes a whole file, so that a reader sees the old contents or the new and
// never a part. Devices and pipes are written in place.
absl::Status WriteFile(const std::string& path, absl::string_view contents);

// Writes all of `contents` to an open descriptor, which errors call `name`.
absl::Status WriteAll(int descriptor, absl::string_view contents,
                      absl::string_view name);

// Returns `status` with "`context`: " before its message.
absl::Status WithContext(absl::string_view context, const absl::Status& status);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SUPPORT_FILES_H_
