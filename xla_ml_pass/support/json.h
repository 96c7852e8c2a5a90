#ifndef XLA_ML_PASS_SUPPORT_JSON_H_
#define XLA_ML_PASS_SUPPORT_JSON_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "include/json/json.h"  // IWYU pragma: export

namespace xla_ml {

absl::StatusOr<Json::Value> ParseJson(absl::string_view text);

// As ParseJson; errors name the file.
absl::StatusOr<Json::Value> ReadJsonFile(const std::string& path);

// One line, or indented for people. Ends with a newline.
std::string PrintJson(const Json::Value& value, bool indented = false);

// What `handle` makes of a request, as one line. A failure is {"error": ...}.
std::string AnswerJson(
    absl::string_view request,
    absl::FunctionRef<absl::StatusOr<Json::Value>(const Json::Value&)> handle);

// Checks that `value` is an object whose "version" this release can read.
absl::Status CheckFormatVersion(const Json::Value& value, int newest_known);

// Returns `object[key]`, which must be a list of strings.
absl::StatusOr<std::vector<std::string>> GetStrings(const Json::Value& object,
                                                    const char* key);

template <typename Range>
Json::Value JsonArray(const Range& items) {
  Json::Value array(Json::arrayValue);
  for (const auto& item : items) array.append(item);
  return array;
}

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SUPPORT_JSON_H_
