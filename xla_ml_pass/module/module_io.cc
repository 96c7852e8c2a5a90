#include "xla_ml_pass/module/module_io.h"

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "re2/re2.h"
#include "tsl/platform/fingerprint.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/hlo/parser/hlo_parser.h"
#include "xla/service/hlo_verifier.h"
#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/module/hlo_text.h"
#include "xla_ml_pass/module/stablehlo.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/text.h"

namespace xla_ml {
namespace {

using ModuleOr = absl::StatusOr<std::unique_ptr<xla::HloModule>>;

absl::Status BadInput(absl::string_view name, std::optional<int> line,
                      absl::string_view cause) {
  // XLA's checks lead with their own source location, which helps no user.
  static const LazyRE2 kCheckLocation = {R"(RET_CHECK failure \([^)]*\) )"};
  std::string text(absl::StripAsciiWhitespace(cause));
  RE2::GlobalReplace(&text, *kCheckLocation, "");
  return absl::InvalidArgumentError(absl::StrCat(
      name, line.has_value() ? absl::StrCat(":", *line) : "", ": ", text));
}

// Computations lie in the order of their definition, callees first.
absl::Status CheckCallDepth(const xla::HloModule& module) {
  absl::flat_hash_map<const xla::HloComputation*, int> depths;
  for (const xla::HloComputation* computation : module.computations()) {
    int depth = 1;
    for (const xla::HloInstruction* x : computation->instructions()) {
      for (const xla::HloComputation* callee : x->called_computations())
        depth = std::max(depth, depths[callee] + 1);
    }
    if ((depths[computation] = depth) > kMostNesting) {
      return absl::InvalidArgumentError(absl::StrCat(
          "calls nest deeper than the limit of ", kMostNesting, ", in ",
          computation->name(), "; write the recursion as a loop"));
    }
  }
  return absl::OkStatus();
}

absl::Status Verify(xla::HloModule& module) {
  ABSL_RETURN_IF_ERROR(CheckCallDepth(module));
  return xla::HloVerifier(/*layout_sensitive=*/false,
                          /*allow_mixed_precision=*/true)
      .Run(&module)
      .status();
}

ModuleOr FromProto(xla::HloModuleProto& proto,
                   const xla::DebugOptions& options) {
  ABSL_RETURN_IF_ERROR(HideForeign(proto));
  ABSL_ASSIGN_OR_RETURN(
      const xla::HloModuleConfig config,
      xla::HloModule::CreateModuleConfigFromProto(proto, options));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<xla::HloModule> module,
                        xla::HloModule::CreateFromProto(proto, config));
  ABSL_RETURN_IF_ERROR(Verify(*module));
  return module;
}

ModuleOr LoadStableHlo(absl::string_view name, absl::string_view mlir,
                       const xla::DebugOptions& options) {
  if (const size_t at = mlir.find("dense_resource<__elided__>");
      at != mlir.npos) {
    return BadInput(name, 1 + std::count(mlir.begin(), mlir.begin() + at, '\n'),
                    "a constant was elided, so its values are lost; print the "
                    "module with no limit on elements, or save its bytecode");
  }
  xla::HloModuleProto proto;
  const absl::Status status = StableHloToProto(mlir, proto);
  ModuleOr module = status.ok() ? FromProto(proto, options) : status;
  if (module.ok()) return module;
  static const LazyRE2 kLocated = {R"(^-:([1-9]\d*):\d+: error: (.*))"};
  int line;
  std::string cause;
  if (RE2::PartialMatch(status.message(), *kLocated, &line, &cause)) {
    return BadInput(name, line, cause);
  }
  return BadInput(
      name, {},
      absl::StrCat("XLA cannot take this StableHLO, which needs a function "
                   "`main` with static shapes: ",
                   module.status().message().substr(0, 1000)));
}

ModuleOr LoadText(const ModuleSource& source,
                  const xla::DebugOptions& options) {
  if (IsMlirBytecode(source.bytes)) {
    return LoadStableHlo(source.name, source.bytes, options);
  }
  const std::string text = CleanText(source.bytes);
  if (absl::StripAsciiWhitespace(text).empty()) {
    return BadInput(source.name, {}, "it is empty; expected an HLO module");
  }
  if (absl::StrContains(text, '\0')) {
    return BadInput(source.name, {},
                    "it is binary, not HLO text; for a proto pass --format=pb");
  }
  const Hazards hazards = FindHazards(text);
  if (hazards.too_deep.has_value())
    return BadInput(source.name, hazards.too_deep, NestingError());
  if (IsMlirText(text)) return LoadStableHlo(source.name, text, options);
  if (hazards.elided.has_value() && source.needs_constants) {
    return BadInput(
        source.name, hazards.elided,
        "a constant was printed as {...}, so its values are lost; dump the "
        "module with --xla_dump_hlo_as_proto or --xla_dump_large_constants");
  }
  xla::HloModuleConfig config;
  config.set_debug_options(options);
  ModuleOr module = xla::ParseAndReturnUnverifiedModule(text, config);
  if (!module.ok()) {
    if (IsStableHlo(source.format) && !absl::StrContains(text, "HloModule")) {
      return LoadStableHlo(source.name, text, options);
    }
    static const LazyRE2 kLocated = {R"((?s)(\d+):\d+: error: (.*))"};
    int line;
    std::string cause;
    if (!RE2::PartialMatch(module.status().message(), *kLocated, &line,
                           &cause)) {
      return BadInput(source.name, {}, module.status().message());
    }
    return BadInput(source.name, line, cause);
  }
  if (const absl::Status status = Verify(**module); !status.ok()) {
    return BadInput(source.name, FindBlamedLine(text, status.message()),
                    status.message());
  }
  return module;
}

// Keeps the error that lies furthest into the text: it comes from the message
// type that fits best.
struct FurthestError : google::protobuf::io::ErrorCollector {
  void RecordError(int zero_based_line, int, absl::string_view text) override {
    if (zero_based_line < line.value_or(0)) return;
    line = zero_based_line + 1;
    message = text;
  }
  std::optional<int> line;
  std::string message =
      "it is not an HloSnapshot, HloProto or HloModuleProto, or is cut short";
};

ModuleOr LoadProto(const ModuleSource& source,
                   const xla::DebugOptions& options) {
  const bool binary = source.format == ModuleFormat::kBinaryProto;
  const std::string text = binary ? "" : CleanText(source.bytes);
  if (const auto line = FindHazards(text).too_deep; line.has_value())
    return BadInput(source.name, line, NestingError());
  if (source.bytes.empty())
    return BadInput(source.name, {}, "it is empty; expected an HLO module");
  FurthestError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMostNesting);
  xla::HloSnapshot snapshot;
  xla::HloModuleProto* proto = nullptr;
  const auto parses_as = [&](google::protobuf::Message* message) {
    const bool parsed = binary ? message->ParseFromString(source.bytes)
                               : parser.ParseFromString(text, message);
    proto = snapshot.mutable_hlo()->mutable_hlo_module();
    return parsed && proto->computations_size() > 0;
  };
  if (!parses_as(&snapshot) && !parses_as(snapshot.mutable_hlo()) &&
      !parses_as(snapshot.mutable_hlo()->mutable_hlo_module())) {
    return BadInput(source.name, error.line, error.message);
  }
  ModuleOr module = FromProto(*proto, options);
  if (!module.ok()) return BadInput(source.name, {}, module.status().message());
  return module;
}

}  // namespace

absl::StatusOr<ModuleFormat> ParseFormat(absl::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  if (lower == "hlo" || lower == "txt") return ModuleFormat::kText;
  if (lower == "pb") return ModuleFormat::kBinaryProto;
  if (lower == "pbtxt") return ModuleFormat::kTextProto;
  if (lower == "stablehlo" || lower == "mlir") return ModuleFormat::kStableHlo;
  if (lower == "mlirbc") return ModuleFormat::kStableHloBytecode;
  return absl::InvalidArgumentError(absl::StrCat(
      "unknown format '", name, "'; use hlo, txt, pb, pbtxt or stablehlo"));
}

bool IsStableHlo(ModuleFormat format) {
  return format == ModuleFormat::kStableHlo ||
         format == ModuleFormat::kStableHloBytecode;
}

ModuleFormat FormatOfPath(absl::string_view path) {
  const size_t dot = path.rfind('.');
  if (dot == absl::string_view::npos) return ModuleFormat::kText;
  return ParseFormat(path.substr(dot + 1)).value_or(ModuleFormat::kText);
}

absl::StatusOr<ModuleSource> ReadModuleSource(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  return ModuleSource{path, std::move(bytes), FormatOfPath(path)};
}

ModuleOr LoadModule(const ModuleSource& source,
                    const xla::DebugOptions& options, int threads) {
  ABSL_ASSIGN_OR_RETURN(
      std::unique_ptr<xla::HloModule> module,
      source.format == ModuleFormat::kText || IsStableHlo(source.format)
          ? LoadText(source, options)
          : LoadProto(source, options));
  module->mutable_config().set_intra_op_parallelism_threads(threads);
  return module;
}

std::string PrintModule(const xla::HloModule& module, ModuleFormat format) {
  if (format == ModuleFormat::kText) {
    return module.ToString(
        xla::HloPrintOptions().set_print_large_constants(true));
  }
  xla::HloModuleProto proto = module.ToProto();
  RestoreForeign(proto);
  if (format == ModuleFormat::kBinaryProto) return proto.SerializeAsString();
  std::string text;
  return google::protobuf::TextFormat::PrintToString(proto, &text) ? text : "";
}

std::string Fingerprint(const xla::HloModule& module, absl::string_view salt) {
  const xla::HloPrintOptions options =
      xla::HloPrintOptions::ModuleFingerprint()
          .set_print_only_essential_constants(false)
          .set_print_large_constants(true)
          .set_print_backend_config(true)
          .set_print_control_dependencies(true);
  // The entry computation prints those that it calls, and leaves out the
  // module's name.
  const tsl::Fprint128 hash = tsl::Fingerprint128(
      absl::StrCat(module.entry_computation()->ToString(options),
                   module.entry_computation_layout().ToString(),
                   module.input_output_alias_config().ToShortString(), salt));
  return absl::StrFormat("%016x%016x", hash.high64, hash.low64);
}

}  // namespace xla_ml
