#include "xla_ml_pass/rewrites/shared/sort_keys.h"

#include "xla/hlo/ir/hlo_instructions.h"

namespace xla_ml {
namespace {

constexpr int64_t kLargestComparator = 24;

// Whether a comparator computes `a` from one element as it does `b` from the
// other.
bool AreTwins(const Instruction* a, const Instruction* b) {
  if (a->opcode() != b->opcode() || !xla::ShapeUtil::IsScalar(a->shape()))
    return false;
  if (a->opcode() == Op::kParameter) {
    return a->parameter_number() % 2 == 0 &&
           b->parameter_number() == a->parameter_number() + 1;
  }
  if (a->IsConstant()) return a->Identical(*b);
  return a != b && IsFusible(a) && a->IsElementwise() &&
         a->called_computations().empty() && a->Identical(*b, AreTwins);
}

// A value of the comparator, for every element of the sort's operands.
Instruction* OnArrays(const Instruction* scalar, Instruction* sort) {
  if (scalar->opcode() == Op::kParameter)
    return sort->mutable_operand(scalar->parameter_number() / 2);
  if (scalar->IsConstant())
    return Filled(sort->operand(0), scalar->literal().Clone());
  Instructions operands;
  for (const Instruction* operand : scalar->operands())
    operands.push_back(OnArrays(operand, sort));
  return Add(sort, scalar->CloneWithNewOperands(
                       ShapeLike(scalar, DimsOf(sort->operand(0))), operands));
}

}  // namespace

bool SortsByOneKey(const Instruction* x) {
  if (x->opcode() != Op::kSort) return false;
  const Instruction* root = x->to_apply()->root_instruction();
  if (root->opcode() != Op::kCompare ||
      x->to_apply()->instruction_count() > kLargestComparator) {
    return false;
  }
  const Direction direction = root->comparison_direction();
  // An unstable sort may order ties its own way, and ours would differ.
  return (direction == Direction::kLt || direction == Direction::kGt) &&
         root->comparison_order() == xla::ComparisonOrder::kTotal &&
         static_cast<const xla::HloSortInstruction*>(x)->is_stable() &&
         AreTwins(root->operand(0), root->operand(1));
}

const Instruction* ComparedIn(const Instruction* sort) {
  return sort->to_apply()->root_instruction()->operand(0);
}

Instruction* KeysOf(Instruction* sort) {
  return Key(OnArrays(ComparedIn(sort), sort),
             sort->to_apply()->root_instruction()->comparison_direction());
}

}  // namespace xla_ml
