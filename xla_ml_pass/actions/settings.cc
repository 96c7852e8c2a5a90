#include "xla_ml_pass/actions/settings.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/util/message_differencer.h"
#include "xla/debug_options_flags.h"
#include "xla/xla.pb.h"
#include "xla_ml_pass/module/xla_flags.h"

namespace xla_ml {

std::vector<std::string> Settings::Flags(bool codegen_only) const {
  std::map<std::string, std::vector<absl::string_view>> values;
  for (const auto& [key, setting] : by_key_) {
    if (codegen_only && !setting.acts_on_codegen) continue;
    values[setting.flag].push_back(setting.value);
  }
  std::vector<std::string> flags;
  for (const auto& [flag, items] : values) {
    flags.push_back(absl::StrCat("--", flag, "=", absl::StrJoin(items, ",")));
  }
  return flags;
}

std::string Settings::XlaFlags() const {
  std::vector<std::string> flags = Flags(/*codegen_only=*/false);
  for (std::string& flag : flags) {
    if (flag.find(' ') == std::string::npos) continue;
    flag.insert(flag.find('=') + 1, "'").append("'");
  }
  return absl::StrJoin(flags, " ");
}

std::string Settings::CodegenFlags() const {
  return absl::StrJoin(Flags(/*codegen_only=*/true), " ");
}

absl::Status Settings::ApplyTo(xla::DebugOptions& options) const {
  return ParseXlaFlags(Flags(/*codegen_only=*/false), options);
}

bool AlreadyChosen(const Setting& setting, const xla::DebugOptions& options) {
  if (setting.flag == "xla_disable_hlo_passes") {
    return absl::c_linear_search(options.xla_disable_hlo_passes(),
                                 setting.value);
  }
  if (setting.flag == "xla_backend_extra_options") {
    return options.xla_backend_extra_options().contains(
        setting.value.substr(0, setting.value.find('=')));
  }
  static const auto* const defaults =
      new xla::DebugOptions(xla::DefaultDebugOptionsIgnoringFlags());
  const google::protobuf::FieldDescriptor* field =
      options.GetDescriptor()->FindFieldByName(setting.flag);
  return field != nullptr &&
         !google::protobuf::util::MessageDifferencer().CompareWithFields(
             options, *defaults, {field}, {field});
}

}  // namespace xla_ml
