#include "xla_ml_pass/module/stablehlo.h"

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "re2/re2.h"
#include "xla/hlo/builder/xla_computation.h"

// The wheel exports all of these, but lacks LLVM's headers. Each class has more
// room than the real one needs.
namespace llvm {
struct StringRef {
  const char* data;
  size_t size;
};
struct raw_ostream {
  alignas(16) char room[256];
};
struct raw_string_ostream : raw_ostream {
  explicit raw_string_ostream(std::string& to);
};
}  // namespace llvm

namespace mlir {
struct MLIRContext {
  enum class Threading { DISABLED };
  explicit MLIRContext(Threading);
  ~MLIRContext();
  alignas(16) char room[64];
};
struct OpPrintingFlags {
  OpPrintingFlags();
  OpPrintingFlags& enableDebugInfo(bool enable, bool pretty);
  alignas(16) char room[256];
};
struct BytecodeWriterConfig {
  explicit BytecodeWriterConfig(llvm::StringRef producer);
  ~BytecodeWriterConfig();
  alignas(16) char room[64];
};
struct Operation {
  void print(llvm::raw_ostream& to, const OpPrintingFlags& flags);
  void erase();
};
bool writeBytecodeToFile(Operation* operation, llvm::raw_ostream& to,
                         const BytecodeWriterConfig& config);
}  // namespace mlir

namespace xla {
absl::Status ParseMlirModuleStringAndConvertToXlaComputation(
    absl::string_view mlir, XlaComputation& computation, bool use_tuple_args,
    bool return_tuple);
absl::StatusOr<mlir::Operation*> ConvertHloToStablehlo(
    mlir::MLIRContext& context, const HloModule* module);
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
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  ABSL_ASSIGN_OR_RETURN(mlir::Operation* const converted,
                        xla::ConvertHloToStablehlo(context, &module));
  const absl::Cleanup erase = [&] { converted->erase(); };
  std::string written;
  // Only the constructor for a base class is exported.
  struct Stream : llvm::raw_string_ostream {
    using raw_string_ostream::raw_string_ostream;
  } stream(written);
  if (!as_bytecode) {
    converted->print(stream,
                     mlir::OpPrintingFlags().enableDebugInfo(true, false));
    return written;
  }
  const mlir::BytecodeWriterConfig config(llvm::StringRef{"xla-ml", 6});
  if (!mlir::writeBytecodeToFile(converted, stream, config))
    return absl::InternalError("MLIR cannot write the module as bytecode");
  return written;
}

}  // namespace xla_ml
