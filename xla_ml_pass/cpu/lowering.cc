#include "xla_ml_pass/cpu/lowering.h"

#include <cstdlib>
#include <filesystem>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "xla/service/compiler.h"
#include "xla/service/hlo_graph_dumper.h"
#include "xla_ml_pass/analysis/kernel_loops.h"
#include "xla_ml_pass/module/module_io.h"
#include "xla_ml_pass/support/files.h"

// Its header needs LLVM's, which the wheel lacks.
namespace xla::cpu {
class CpuCompiler {
 public:
  CpuCompiler();

 private:
  [[maybe_unused]] alignas(16) char more_than_its_size_[1024];
};
}  // namespace xla::cpu

namespace xla_ml {
namespace {

// Not from XLA's registry, which only TensorFlow's other library fills.
xla::Compiler& CpuCompiler() {
  static auto* const compiler = new xla::cpu::CpuCompiler;
  return *reinterpret_cast<xla::Compiler*>(compiler);
}

// The same value, with each of its tuples made by a `tuple` instruction.
xla::HloInstruction* Repacked(xla::HloInstruction* x) {
  using xla::HloInstruction;
  if (!x->shape().IsTuple()) return x;
  if (x->opcode() == xla::HloOpcode::kTuple) {
    for (int64_t i = 0; i < x->operand_count(); ++i)
      CHECK_OK(x->ReplaceOperandWith(i, Repacked(x->mutable_operand(i))));
    return x;
  }
  std::vector<HloInstruction*> parts;
  for (const xla::Shape& shape : x->shape().tuple_shapes()) {
    HloInstruction* part = x->AddInstruction(
        HloInstruction::CreateGetTupleElement(x, parts.size()));
    // Without the bitcast, the back end would undo this.
    parts.push_back(
        shape.IsArray()
            ? x->AddInstruction(HloInstruction::CreateBitcast(shape, part))
            : Repacked(part));
  }
  return x->AddInstruction(HloInstruction::CreateTuple(parts));
}

// The wheel has no LLVM headers, so XLA's dumps are the only way to its IR.
absl::StatusOr<std::string> DumpedFiles(ModulePtr module,
                                        absl::string_view name_part) {
  std::error_code error;
  std::string folder =
      std::filesystem::temp_directory_path(error) / "hlo-opt-ml-XXXXXX";
  if (error || mkdtemp(folder.data()) == nullptr) {
    return absl::FailedPreconditionError(
        "cannot make a temporary folder; check TMPDIR");
  }
  const absl::Cleanup remove = [&] {
    std::filesystem::remove_all(folder, error);
  };
  xla::DebugOptions& options = module->mutable_config().mutable_debug_options();
  options.set_xla_dump_to(folder);
  options.set_xla_dump_hlo_as_text(true);
  options.set_xla_dump_emitter_re("llvm");
  ABSL_RETURN_IF_ERROR(GenerateCode(std::move(module)).status());

  std::set<std::string> paths;
  for (const auto& file : std::filesystem::directory_iterator(folder, error)) {
    if (absl::StrContains(file.path().filename().string(), name_part)) {
      paths.insert(file.path());
    }
  }
  std::string text;
  for (const std::string& path : paths) {
    ABSL_ASSIGN_OR_RETURN(const std::string contents, ReadFile(path));
    text += contents;
  }
  return text;
}

}  // namespace

std::string Program::Fingerprint() const {
  return xla_ml::Fingerprint(*module, codegen_flags);
}

int VectorBits() {
  return __builtin_cpu_supports("avx512f") ? 512
         : __builtin_cpu_supports("avx")   ? 256
                                           : 128;
}

absl::StatusOr<ModulePtr> Lower(ModulePtr module) {
  if (module->has_schedule()) return module;
  ABSL_ASSIGN_OR_RETURN(module, CpuCompiler().RunHloPasses(
                                    std::move(module), /*executor=*/nullptr,
                                    xla::Compiler::CompileOptions()));
  // XLA could not generate code for it.
  if (AnyInstruction(*module, [](const Instruction* x) {
        return x->IsCustomFusion() && IsInOneKernel(*x);
      })) {
    return absl::FailedPreconditionError(
        "a loop that is to be one kernel calls a library; replay it with its "
        "plan's xla_flags, and with no more library fusions than XLA's "
        "default");
  }
  return module;
}

absl::StatusOr<std::unique_ptr<xla::Executable>> GenerateCode(
    ModulePtr module) {
  // NanoRt has no buffer for a tuple of the result, and a loop that is one
  // kernel would write to it.
  xla::HloComputation& entry = *module->entry_computation();
  entry.set_root_instruction(Repacked(entry.root_instruction()));
  if (module->has_schedule()) ABSL_RETURN_IF_ERROR(module->schedule().Update());
  auto executable = CpuCompiler().RunBackend(std::move(module), nullptr,
                                             xla::Compiler::CompileOptions());
  if (executable.ok()) return executable;
  const bool lacks_callee =
      absl::StrContains(executable.status().message(), "ustom call") ||
      absl::StrContains(executable.status().message(), "FFI handler");
  return WithContext(
      lacks_callee ? "the module calls a library that is not here, such as "
                     "CUDA or jaxlib's LAPACK; it can be rewritten "
                     "(--stage=rewritten) but not run"
                   : "XLA cannot build the module for this CPU",
      executable.status());
}

const std::vector<std::string>& LateStages() {
  static const auto* const stages = new std::vector<std::string>{
      "html", "hlo-backend", "llvm-before-optimizations", "llvm"};
  return *stages;
}

absl::StatusOr<std::string> PrintLateStage(const std::string& stage,
                                           ModulePtr module) {
  if (stage == "html") {
    return xla::RenderGraph(*module->entry_computation(), module->name(),
                            module->config().debug_options(),
                            xla::RenderedGraphFormat::kHtml);
  }
  if (stage == "hlo-backend") {
    ABSL_ASSIGN_OR_RETURN(auto executable, GenerateCode(std::move(module)));
    return PrintModule(executable->module(), ModuleFormat::kText);
  }
  return DumpedFiles(std::move(module),
                     stage == "llvm" ? "ir-with-opt" : "ir-no-opt");
}

}  // namespace xla_ml
