#ifndef XLA_ML_PASS_MODULE_MODULE_IO_H_
#define XLA_ML_PASS_MODULE_MODULE_IO_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace xla {
class DebugOptions;
class HloModule;
}  // namespace xla

namespace xla_ml {

// A reader takes either form of StableHLO as kText too, by its first bytes.
enum class ModuleFormat {
  kText,
  kBinaryProto,
  kTextProto,
  kStableHlo,
  kStableHloBytecode
};

bool IsStableHlo(ModuleFormat format);

// The format that `name` stands for: hlo, txt, pb, pbtxt, stablehlo, mlir or
// mlirbc.
absl::StatusOr<ModuleFormat> ParseFormat(absl::string_view name);

// By extension, in any letter case. Unknown extensions are text.
ModuleFormat FormatOfPath(absl::string_view path);

// A module as its file holds it.
struct ModuleSource {
  std::string name;  // For messages.
  std::string bytes;
  ModuleFormat format = ModuleFormat::kText;
  // False for a reader that builds no program, and so can do without the values
  // of a constant that was elided.
  bool needs_constants = true;
};

// Its format goes by the extension.
absl::StatusOr<ModuleSource> ReadModuleSource(const std::string& path);

// Parses and verifies a module that is to run on `threads` threads. Errors give
// the source's name and, for text, the line. Text with an elided constant is
// refused, because XLA's parser would make its values up.
absl::StatusOr<std::unique_ptr<xla::HloModule>> LoadModule(
    const ModuleSource& source, const xla::DebugOptions& options, int threads);

// Each of HLO's formats holds all constants, and loads again. For StableHLO,
// see PrintStableHlo.
std::string PrintModule(const xla::HloModule& module, ModuleFormat format);

// A hash of what the module computes, and of `salt`. Names and source
// locations do not count; constants and backend configs do.
std::string Fingerprint(const xla::HloModule& module,
                        absl::string_view salt = "");

}  // namespace xla_ml

#endif  // XLA_ML_PASS_MODULE_MODULE_IO_H_
