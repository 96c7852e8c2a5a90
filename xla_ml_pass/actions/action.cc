#include "xla_ml_pass/actions/action.h"

#include <climits>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace xla_ml {

std::string Setting::Key() const {
  if (!is_list_item) return flag;
  return absl::StrCat(flag, "/", value.substr(0, value.find('=')));
}

absl::StatusOr<std::vector<int>> FindActions(
    const ActionTable& table, const std::vector<std::string>& names) {
  std::vector<int> indices;
  for (const std::string& name : names) {
    const size_t at = name.find('@');
    int site = -1;
    if (at != name.npos && (!absl::SimpleAtoi(name.substr(at + 1), &site) ||
                            site < 0 || site >= INT_MAX / kSiteStride - 1)) {
      return absl::InvalidArgumentError(
          absl::StrCat("in '", name, "', a site's number must follow the @"));
    }
    const absl::string_view wanted =
        CanonicalPassName(absl::string_view(name).substr(0, at));
    const auto found = absl::c_find_if(
        table, [&](const Action& action) { return action.name == wanted; });
    if (found != table.end()) {
      indices.push_back(AtSite(found - table.begin(), site));
      continue;
    }
    std::vector<absl::string_view> similar;
    for (const Action& action : table) {
      if (absl::StartsWith(action.name, name.substr(0, 6))) {
        similar.push_back(action.name);
      }
    }
    return absl::InvalidArgumentError(absl::StrCat(
        "unknown action '", name, "'; ",
        similar.empty()
            ? ""
            : absl::StrCat("similar: ", absl::StrJoin(similar, ", "), "; "),
        "--list-actions shows them all"));
  }
  return indices;
}

}  // namespace xla_ml
