#include "xla_ml_pass/frontends/worker/compile_options.h"

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "xla/debug_options_flags.h"
#include "xla/pjrt/proto/compile_options.pb.h"
#include "xla_ml_pass/module/xla_flags.h"
#include "xla_ml_pass/support/files.h"

namespace xla_ml {
namespace {

absl::StatusOr<xla::CompileOptionsProto> ReadOptions(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  xla::CompileOptionsProto options;
  if (!options.ParseFromString(bytes))
    return absl::InvalidArgumentError("the compile options cannot be read");
  if (bytes.empty()) {
    *options.mutable_executable_build_options()->mutable_debug_options() =
        xla::GetDebugOptionsFromFlags();
  }
  return options;
}

std::string AsText(const xla::OptionOverrideProto& value) {
  if (value.has_bool_field()) return value.bool_field() ? "true" : "false";
  if (value.has_int_field()) return absl::StrCat(value.int_field());
  if (value.has_double_field()) return absl::StrCat(value.double_field());
  return value.string_field();
}

// In the other fields, another version's defaults would pass for choices.
void CopyWhatChangesValues(const xla::DebugOptions& from,
                           xla::DebugOptions& to) {
  *to.mutable_xla_disable_hlo_passes() = from.xla_disable_hlo_passes();
  *to.mutable_xla_enable_hlo_passes_only() = from.xla_enable_hlo_passes_only();
  to.set_xla_disable_all_hlo_passes(from.xla_disable_all_hlo_passes());
  to.set_xla_cpu_enable_fast_min_max(from.xla_cpu_enable_fast_min_max());
  if (from.has_xla_allow_excess_precision())
    to.set_xla_allow_excess_precision(from.xla_allow_excess_precision());
  constexpr int kReduce = xla::DebugOptions::LIBRARY_FUSION_TYPE_REDUCE;
  if (!absl::c_linear_search(from.xla_cpu_experimental_ynn_fusion_type(),
                             kReduce)) {
    auto& types = *to.mutable_xla_cpu_experimental_ynn_fusion_type();
    types.erase(std::remove(types.begin(), types.end(), kReduce), types.end());
  }
}

}  // namespace

absl::StatusOr<xla::DebugOptions> ReadUserFlags(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const auto options, ReadOptions(path));
  xla::DebugOptions flags = xla::DefaultDebugOptionsIgnoringFlags();
  CopyWhatChangesValues(options.executable_build_options().debug_options(),
                        flags);
  for (const auto& [name, value] : options.env_option_overrides()) {
    // A flag that our XLA lacks bears on none of its passes.
    ParseXlaFlags({absl::StrCat("--", name, "=", AsText(value))}, flags)
        .IgnoreError();
  }
  ClearDumpFlags(flags);
  return flags;
}

absl::Status AddSettings(const Settings& settings, const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(auto options, ReadOptions(path));
  ABSL_RETURN_IF_ERROR(settings.ApplyTo(
      *options.mutable_executable_build_options()->mutable_debug_options()));
  return WriteFile(path, options.SerializeAsString());
}

}  // namespace xla_ml
