#ifndef XLA_ML_PASS_SUPPORT_TEXT_H_
#define XLA_ML_PASS_SUPPORT_TEXT_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace xla_ml {

// Returns text as UTF-8 with plain newlines, however an editor or a Windows
// shell saved it, and blanks what people copy along with it: log-line prefixes,
// Markdown fences and the prose around those. Line numbers are kept.
std::string CleanText(absl::string_view bytes);

// What a parser must not be given, by line. Strings and comments do not count.
struct Hazards {
  // Brackets nest deeper than kMostNesting.
  std::optional<int> too_deep;
  // Dots stand for the elements of a literal.
  std::optional<int> elided;
};

Hazards FindHazards(absl::string_view text);

// Says that brackets are too deep.
std::string NestingError();

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SUPPORT_TEXT_H_
