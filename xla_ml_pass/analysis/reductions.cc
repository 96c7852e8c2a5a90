#include "xla_ml_pass/analysis/reductions.h"

#include "xla/backends/cpu/ynn_support.h"

namespace xla_ml {

int64_t ReducedTerms(const Instruction* reduce) {
  int64_t terms = 1;
  for (int64_t axis : reduce->dimensions())
    terms *= DimsOf(reduce->operand(0))[axis];
  return terms;
}

bool GoesToLibrary(const Instruction* x) {
  return xla::HloPredicateIsOp<Op::kReduce, Op::kReduceWindow>(x) &&
         xla::cpu::IsInstructionPreferredByYnn(x) &&
         xla::cpu::IsReduceLikeOpSupportedByYnn(x);
}

bool UsesLibraryForReductions(const xla::HloModule& module) {
  return absl::c_linear_search(
      module.config().debug_options().xla_cpu_experimental_ynn_fusion_type(),
      xla::DebugOptions::LIBRARY_FUSION_TYPE_REDUCE);
}

bool CanKeepFromLibrary(const Instruction* reduce) {
  const xla::PrimitiveType type = reduce->operand(0)->shape().element_type();
  return type == xla::F32 || type == xla::F64;
}

}  // namespace xla_ml
