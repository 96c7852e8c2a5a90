// A file with a CompileOptionsProto carries the user's flags to us, and a
// plan's settings back. It may be that of another version of XLA: protobuf
// keeps the fields that ours lacks. An empty file stands for our own XLA's
// options, under XLA_FLAGS.

#ifndef XLA_ML_PASS_FRONTENDS_WORKER_COMPILE_OPTIONS_H_
#define XLA_ML_PASS_FRONTENDS_WORKER_COMPILE_OPTIONS_H_

#include <string>

#include "absl/status/statusor.h"
#include "xla/xla.pb.h"
#include "xla_ml_pass/actions/settings.h"

namespace xla_ml {

// Our XLA's defaults, with what the user chose.
absl::StatusOr<xla::DebugOptions> ReadUserFlags(const std::string& path);

absl::Status AddSettings(const Settings& settings, const std::string& path);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_WORKER_COMPILE_OPTIONS_H_
