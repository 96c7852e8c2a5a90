#ifndef XLA_ML_PASS_MODULE_HLO_TEXT_H_
#define XLA_ML_PASS_MODULE_HLO_TEXT_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace xla_ml {

// Splits at lines of "// -----". Each part is padded with blank lines, so that
// errors give line numbers of the whole file.
std::vector<std::string> SplitHloText(absl::string_view text);

// The line that defines the instruction which an XLA error is about.
std::optional<int> FindBlamedLine(absl::string_view text,
                                  absl::string_view error);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_MODULE_HLO_TEXT_H_
