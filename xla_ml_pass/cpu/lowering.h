#ifndef XLA_ML_PASS_CPU_LOWERING_H_
#define XLA_ML_PASS_CPU_LOWERING_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace xla {
class Executable;
class HloModule;
}  // namespace xla

namespace xla_ml {

using ModulePtr = std::unique_ptr<xla::HloModule>;

// A module after XLA's passes, with the flags that act after those.
struct Program {
  // The same for programs that build the same code.
  std::string Fingerprint() const;

  ModulePtr module;
  std::string codegen_flags;
};

// The width of this processor's vectors.
int VectorBits();

// Runs stock XLA's CPU passes, under the settings in the module's config. A
// module with a schedule has had them already.
absl::StatusOr<ModulePtr> Lower(ModulePtr module);

// Generates machine code for a lowered module.
absl::StatusOr<std::unique_ptr<xla::Executable>> GenerateCode(ModulePtr module);

// The stages after "hlo", as --stage names them.
const std::vector<std::string>& LateStages();

// What a lowered module looks like at one of the LateStages().
absl::StatusOr<std::string> PrintLateStage(const std::string& stage,
                                           ModulePtr module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_LOWERING_H_
