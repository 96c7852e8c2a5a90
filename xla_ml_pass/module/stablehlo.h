#ifndef XLA_ML_PASS_MODULE_STABLEHLO_H_
#define XLA_ML_PASS_MODULE_STABLEHLO_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace xla {
class HloModule;
class HloModuleProto;
}  // namespace xla

namespace xla_ml {

bool IsMlirBytecode(absl::string_view bytes);

// Whether cleaned text is MLIR rather than HLO.
bool IsMlirText(absl::string_view text);

// Converts the function `main` of a StableHLO module: text, bytecode or a
// portable artifact.
absl::Status StableHloToProto(absl::string_view mlir,
                              xla::HloModuleProto& proto);

// The module must be from before XLA's CPU passes.
absl::StatusOr<std::string> PrintStableHlo(const xla::HloModule& module,
                                           bool as_bytecode);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_MODULE_STABLEHLO_H_
