#include "xla_ml_pass/support/text.h"

#include <iconv.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"
#include "xla_ml_pass/support/limits.h"

namespace xla_ml {
namespace {

// UTF-8, or UTF-16 behind its byte-order mark.
std::string ToUtf8(absl::string_view bytes) {
  if (!absl::StartsWith(bytes, "\xFF\xFE") &&
      !absl::StartsWith(bytes, "\xFE\xFF"))
    return std::string(absl::StripPrefix(bytes, "\xEF\xBB\xBF"));
  std::string text(2 * bytes.size(), '\0');
  char *from = const_cast<char*>(bytes.data()), *to = text.data();
  size_t left = bytes.size(), room = text.size();
  const iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  // What it could not convert stays, for the parser to refuse.
  return text.substr(0, text.size() - room).append(from, left);
}

std::string DecodeText(absl::string_view bytes) {
  // The last is the no-break space that web pages indent code with.
  return absl::StrReplaceAll(ToUtf8(bytes),
                             {{"\r\n", "\n"}, {"\r", "\n"}, {"\xC2\xA0", " "}});
}

bool IsFence(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  return absl::StartsWith(line, "```") || absl::StartsWith(line, "~~~");
}

// Where the string or the comment that starts at `at` ends; else `at`.
size_t EndOfQuotation(absl::string_view text, size_t at) {
  if (text[at] == '"') {
    for (++at; at < text.size() && text[at] != '"'; ++at)
      at += text[at] == '\\';
    return at;
  }
  if (text[at] != '/') return at;
  const absl::string_view start = text.substr(at, 2);
  if (start == "//") return std::min(text.find('\n', at), text.size());
  if (start == "/*") return std::min(text.find("*/", at + 2), text.size()) + 1;
  return at;
}

}  // namespace

std::string CleanText(absl::string_view bytes) {
  // "I0521 12:04:45.883483 1509 file.cc:186]", its dated form, and Python's.
  static const LazyRE2 kLogPrefix = {
      R"((?:[IWEF]\d{4} |\d{4}-\d\d-\d\d )[^\]]*:\d+\] ?|)"
      R"((?:DEBUG|INFO|WARNING|ERROR):[\w.]+:)"};
  const std::string decoded = DecodeText(bytes);
  std::vector<absl::string_view> lines = absl::StrSplit(decoded, '\n');
  for (absl::string_view& line : lines) RE2::Consume(&line, *kLogPrefix);
  const int64_t fences = std::count_if(lines.begin(), lines.end(), IsFence);
  const bool has_blocks = fences > 0 && fences % 2 == 0;
  bool is_inside = false;
  std::string text;
  for (absl::string_view line : lines) {
    is_inside ^= IsFence(line);
    const bool is_kept = !IsFence(line) && (is_inside || !has_blocks);
    absl::StrAppend(&text, is_kept ? line : "", "\n");
  }
  text.pop_back();
  return text;
}

Hazards FindHazards(absl::string_view text) {
  const auto line_of = [&](size_t at) {
    return 1 + std::count(text.begin(), text.begin() + at, '\n');
  };
  Hazards hazards;
  std::string open;
  for (size_t at = 0; at < text.size(); at = EndOfQuotation(text, at) + 1) {
    const char next = text[at];
    if (next == '(' || next == '[' || next == '{') {
      open += next;
      if (open.size() > kMostNesting) return {line_of(at), hazards.elided};
    } else if (next == ')' || next == ']' || next == '}') {
      if (!open.empty()) open.pop_back();
    } else if (next == '.' && !hazards.elided.has_value() && open.size() > 1 &&
               open.back() == '{' && text.substr(at, 3) == "...") {
      hazards.elided = line_of(at);
    }
  }
  return hazards;
}

std::string NestingError() {
  return absl::StrCat("brackets nest deeper than the limit of ", kMostNesting,
                      "; is the file damaged?");
}

}  // namespace xla_ml
