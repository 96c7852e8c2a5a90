#include "xla_ml_pass/actions/action.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

std::string Setting::Key() const {
  if (!is_list_item) return flag;
  return absl::StrCat(flag, "/", value.substr(0, value.find('=')));
}

bool Action::is_at_kernels() const {
  return rewrite != nullptr && rewrite->kind == SiteKind::kKernels;
}

Action ActionOf(const Rewrite& rewrite) {
  return {.name = std::string(rewrite.name),
          .description = std::string(rewrite.help),
          .applies = rewrite.applies,
          .rewrite = &rewrite,
          .serializes = rewrite.serializes,
          .often_gains = rewrite.often_gains};
}

absl::StatusOr<std::vector<Step>> ParseSteps(
    const ActionTable& table, const std::vector<std::string>& names) {
  std::vector<Step> steps;
  for (const std::string& name : names) {
    const size_t at = name.find('@');
    int site = -1;
    if (at != name.npos &&
        (!absl::SimpleAtoi(name.substr(at + 1), &site) || site < 0)) {
      return absl::InvalidArgumentError(
          absl::StrCat("in '", name, "', a site's number must follow the @"));
    }
    const absl::string_view wanted =
        CanonicalPassName(absl::string_view(name).substr(0, at));
    if (const int index = IndexOf(table, wanted);
        index < static_cast<int>(table.size())) {
      steps.push_back({index, site});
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
  return steps;
}

int IndexOf(const ActionTable& table, absl::string_view name) {
  return absl::c_find_if(
             table, [&](const Action& action) { return action.name == name; }) -
         table.begin();
}

std::string NameOf(const ActionTable& table, const Step& step) {
  const std::string& name = table[step.action].name;
  return step.names_site() ? absl::StrCat(name, "@", step.site) : name;
}

}  // namespace xla_ml
