#include "xla_ml_pass/module/hlo_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"

namespace xla_ml {
namespace {

std::optional<int> LineOfFirstMatch(absl::string_view text,
                                    const RE2& pattern) {
  absl::string_view match;
  if (!pattern.Match(text, 0, text.size(), RE2::UNANCHORED, &match, 1)) {
    return std::nullopt;
  }
  return 1 + std::count(text.data(), match.data(), '\n');
}

}  // namespace

std::vector<std::string> SplitHloText(absl::string_view text) {
  std::vector<std::string> parts(1);
  size_t lines_before = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    ++lines_before;
    if (absl::StripAsciiWhitespace(line) == "// -----") {
      parts.emplace_back(lines_before, '\n');
    } else {
      absl::StrAppend(&parts.back(), line, "\n");
    }
  }
  const auto is_blank = [](const std::string& part) {
    return absl::StripAsciiWhitespace(part).empty();
  };
  parts.erase(std::remove_if(parts.begin(), parts.end(), is_blank),
              parts.end());
  if (parts.empty()) parts.emplace_back();
  return parts;
}

std::optional<int> FindBlamedLine(absl::string_view text,
                                  absl::string_view error) {
  static const LazyRE2 kPrinted = {R"(%([\w.\-]+) = )"};
  static const LazyRE2 kNamed = {R"([iI]nstruction:? %?([\w.\-]*\w))"};
  std::string name;
  if (!RE2::PartialMatch(error, *kPrinted, &name) &&
      !RE2::PartialMatch(error, *kNamed, &name)) {
    return std::nullopt;
  }
  return LineOfFirstMatch(text, RE2(absl::StrCat(R"((?m)^[ \t]*(?:ROOT +)?%?)",
                                                 RE2::QuoteMeta(name), " *=")));
}

}  // namespace xla_ml
