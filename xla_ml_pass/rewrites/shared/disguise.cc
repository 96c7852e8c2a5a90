#include "xla_ml_pass/rewrites/shared/disguise.h"

#include "xla/primitive_util.h"
#include "xla/service/hlo_creation_utils.h"

namespace xla_ml {

void KeepFromLibrary(Instruction* reduce, Disguise operand) {
  xla::HloComputation* combiner =
      reduce->GetModule()->AddEmbeddedComputation(reduce->to_apply()->Clone());
  Instruction* root = combiner->root_instruction();
  Instruction* x = root->mutable_operand(operand);
  const xla::PrimitiveType type = x->shape().element_type();
  namespace util = xla::primitive_util;
  CHECK_OK(root->ReplaceOperandWith(
      operand, util::IsFloatingPointType(type)
                   ? MakeReducePrecisionHlo(x, util::ExponentWidth(type),
                                            util::SignificandWidth(type) - 1)
                   : MakeCopyHlo(x, x->shape())));
  reduce->set_to_apply(combiner);
}

bool IsInOnePass(const Instruction* reduce) {
  const Instruction* root = reduce->to_apply()->root_instruction();
  return root->operand_count() == 2 &&
         xla::HloPredicateIsOp<Op::kReducePrecision, Op::kCopy>(
             root->operand(kInOnePass));
}

}  // namespace xla_ml
