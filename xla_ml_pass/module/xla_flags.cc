#include "xla_ml_pass/module/xla_flags.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "xla/debug_options_flags.h"
#include "xla/tsl/util/command_line_flags.h"
#include "xla/xla.pb.h"

namespace xla_ml {

absl::Status ParseXlaFlags(std::vector<std::string> flags,
                           xla::DebugOptions& options) {
  if (flags.empty()) return absl::OkStatus();
  std::vector<tsl::Flag> known;
  xla::MakeDebugOptionsFlags(&known, &options);
  // One at a time, so that the error can say which.
  for (const std::string& flag : flags) {
    std::vector<std::string> unparsed = {flag};
    if (!tsl::Flags::Parse(unparsed, known)) {
      return absl::InvalidArgumentError(
          absl::StrCat("XLA does not accept the value in ", flag));
    }
    if (!unparsed.empty()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "unknown XLA flag ", flag, "; write it as --xla_name=value"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckXlaFlags(std::vector<std::string> flags) {
  xla::DebugOptions scratch;
  return ParseXlaFlags(std::move(flags), scratch);
}

void ClearDumpFlags(xla::DebugOptions& options) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  options.GetReflection()->ListFields(options, &fields);
  for (const auto* field : fields) {
    if (absl::StartsWith(field->name(), "xla_dump_"))
      options.GetReflection()->ClearField(&options, field);
  }
}

bool InlinesAfterFusion(const xla::DebugOptions& flags) {
  return flags.xla_backend_extra_options().contains(
             "xla_cpu_flatten_after_fusion") ||
         flags.xla_cpu_opt_preset() ==
             xla::DebugOptions::CPU_OPT_PRESET_FAST_COMPILE;
}

}  // namespace xla_ml
