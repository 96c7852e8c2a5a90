#include "xla_ml_pass/support/json.h"

#include <memory>
#include <sstream>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/text.h"

namespace xla_ml {
namespace {

std::unique_ptr<Json::StreamWriter> MakeWriter(bool indented) {
  Json::StreamWriterBuilder builder;
  builder["indentation"] = indented ? "  " : "";
  builder["enableYAMLCompatibility"] = indented;
  builder["precision"] = 9;
  return std::unique_ptr<Json::StreamWriter>(builder.newStreamWriter());
}

}  // namespace

absl::StatusOr<Json::Value> ParseJson(absl::string_view text) {
  // Setting one up takes longer than reading a step of the environment.
  thread_local const std::unique_ptr<Json::CharReader> reader([] {
    Json::CharReaderBuilder builder;
    builder["failIfExtra"] = true;
    builder["rejectDupKeys"] = true;
    return builder.newCharReader();
  }());
  // The reader would abort.
  if (FindHazards(text).too_deep.has_value())
    return absl::InvalidArgumentError(NestingError());
  Json::Value value;
  std::string errors;
  if (!reader->parse(text.data(), text.data() + text.size(), &value, &errors)) {
    errors.resize(std::min(errors.find("\n* "), errors.size()));
    absl::c_replace(errors, '\n', ' ');
    absl::RemoveExtraAsciiWhitespace(&errors);
    return absl::InvalidArgumentError(
        absl::StrCat("not valid JSON: ", absl::StripPrefix(errors, "* ")));
  }
  return value;
}

absl::StatusOr<Json::Value> ReadJsonFile(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  absl::StatusOr<Json::Value> value = ParseJson(CleanText(bytes));
  if (!value.ok()) return WithContext(path, value.status());
  return value;
}

std::string PrintJson(const Json::Value& value, bool indented) {
  thread_local const auto on_one_line = MakeWriter(false);
  std::ostringstream text;
  (indented ? *MakeWriter(true) : *on_one_line).write(value, &text);
  return text.str() + "\n";
}

std::string AnswerJson(
    absl::string_view request,
    absl::FunctionRef<absl::StatusOr<Json::Value>(const Json::Value&)> handle) {
  absl::StatusOr<Json::Value> answer = ParseJson(request);
  if (answer.ok()) answer = handle(*answer);
  if (answer.ok()) return PrintJson(*answer);
  Json::Value error;
  error["error"] = std::string(answer.status().message());
  return PrintJson(error);
}

absl::Status CheckFormatVersion(const Json::Value& value, int newest_known) {
  if (!value.isObject() || !value["version"].isInt() ||
      value["version"].asInt() < 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "expected a JSON object with \"version\": ", newest_known));
  }
  if (value["version"].asInt() > newest_known) {
    return absl::InvalidArgumentError(absl::StrCat(
        "its format version is ", value["version"].asInt(),
        " and this release reads up to ", newest_known, "; upgrade xla-ml"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> GetStrings(const Json::Value& object,
                                                    const char* key) {
  const absl::Status error = absl::InvalidArgumentError(
      absl::StrCat("\"", key, "\" must be a list of strings"));
  if (!object[key].isArray()) return error;
  std::vector<std::string> strings;
  for (const Json::Value& item : object[key]) {
    if (!item.isString()) return error;
    strings.push_back(item.asString());
  }
  return strings;
}

}  // namespace xla_ml
