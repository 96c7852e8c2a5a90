#include "xla_ml_pass/module/stablehlo.h"

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "re2/re2.h"
#include "xla/hlo/builder/xla_computation.h"

// The wheel exports both, but their headers need LLVM's, which it lacks.
namespace xla {
absl::Status ParseMlirModuleStringAndConvertToXlaComputation(
    absl::string_view mlir, XlaComputation& computation, bool use_tuple_args,
    bool return_tuple);
absl::StatusOr<std::string> ConvertHloToStablehlo(const HloModule& module,
                                                  bool emit_bytecode);
}  // namespace xla

namespace xla_ml {

bool IsMlirBytecode(absl::string_view bytes) {
  return absl::StartsWith(bytes, "ML\xEFR");
}

bool IsMlirText(absl::string_view text) {
  // Only the start counts: HLO can quote MLIR in its attributes.
  static const LazyRE2 kStart = {
      R"((?:\s|//[^\n]*)*(?:#\w+ *=|"?(?:builtin\.)?module"?(?:\s*\(\)|\s+@|)"
      R"(\s+attributes|\s*\{[^=]*(?:func\.func|sdy\.mesh))|"?func\.func))"};
  return RE2::Consume(&text, *kStart);
}

absl::Status StableHloToProto(absl::string_view mlir,
                              xla::HloModuleProto& proto) {
  xla::XlaComputation computation;
  ABSL_RETURN_IF_ERROR(xla::ParseMlirModuleStringAndConvertToXlaComputation(
      mlir, computation, /*use_tuple_args=*/false, /*return_tuple=*/false));
  proto = std::move(*computation.mutable_proto());
  return absl::OkStatus();
}

absl::StatusOr<std::string> PrintStableHlo(const xla::HloModule& module,
                                           bool as_bytecode) {
  return xla::ConvertHloToStablehlo(module, as_bytecode);
}

}  // namespace xla_ml
