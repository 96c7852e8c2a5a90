#include "xla_ml_pass/module/hlo_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "xla_ml_pass/support/files.h"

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

std::string CleanHloText(absl::string_view bytes) {
  // Both "I0521 12:04:45.883483 1509 file.cc:186]" and the dated form.
  static const LazyRE2 kLogPrefix = {
      R"((?:[IWEF]\d{4} |\d{4}-\d\d-\d\d )[^\]]*:\d+\] ?)"};
  const std::string decoded = DecodeText(bytes);
  std::string text;
  for (absl::string_view line : absl::StrSplit(decoded, '\n')) {
    RE2::Consume(&line, *kLogPrefix);
    const bool is_fence =
        absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "```");
    absl::StrAppend(&text, is_fence ? "" : line, "\n");
  }
  text.pop_back();
  return text;
}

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

std::optional<int> FindElidedConstant(absl::string_view text) {
  // Dots inside a string or after a comment mark are not part of the program.
  static const LazyRE2 kElided = {
      R"((?m)^(?:[^"/\n]|/[^/"\n]|"(?:[^"\\\n]|\\.)*")*\{\s*\.\.\.\s*\})"};
  if (!absl::StrContains(text, "...")) return std::nullopt;
  return LineOfFirstMatch(text, *kElided);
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
