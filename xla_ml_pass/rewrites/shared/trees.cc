#include "xla_ml_pass/rewrites/shared/trees.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/transforms/simplifiers/tree_reduction_rewriter.h"
#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/rewrites/shared/disguise.h"

namespace xla_ml {
namespace {

constexpr int64_t kLongestSumBesideFused = 1 << 20;

bool IsPlainReduce(const Instruction* x) {
  return x->opcode() == Op::kReduce && x->shape().IsArray();
}

}  // namespace

bool GetsTree(const Instruction* reduce) {
  return absl::c_any_of(reduce->dimensions(), [&](int64_t axis) {
    return DimsOf(reduce->operand(0))[axis] > kTreeWidth;
  });
}

bool NeedsXlasTrees(const Instruction* x) {
  return (IsPlainReduce(x) ? GetsTree(x) : x->opcode() == Op::kDot) &&
         IsNarrowFloat(x->operand(0));
}

bool IsTooLongWithoutTree(const Instruction* x) {
  return IsPlainReduce(x) && ReducedTerms(x) > kLongestSumBesideFused &&
         !CanCombineInSequence(x, ReducedTerms(x));
}

absl::Status GrowOtherTrees(xla::HloModule& module) {
  const bool has_library = UsesLibraryForReductions(module);
  xla::TreeReductionRewriter pass(kTreeWidth, [&](const Instruction* x) {
    return !IsInOnePass(x) &&
           !(has_library && GoesToLibrary(x) && !IsTooLongWithoutTree(x));
  });
  for (bool changed = true; changed;) {
    ABSL_ASSIGN_OR_RETURN(changed, pass.Run(&module));
  }
  return absl::OkStatus();
}

}  // namespace xla_ml
