#include "xla_ml_pass/rewrites/shared/open_loop.h"

#include "absl/status/status_macros.h"

namespace xla_ml {
namespace {

bool IsReadInParts(const Instruction* tuple) {
  return !tuple->IsRoot() &&
         absl::c_all_of(tuple->users(),
                        xla::HloPredicateIsOp<Op::kGetTupleElement>);
}

}  // namespace

std::optional<OpenLoop> OpenLoop::Of(Instruction* loop) {
  if (!IsPlainLoop(loop) ||
      loop->while_body()->root_instruction()->opcode() != Op::kTuple)
    return std::nullopt;
  for (const xla::HloComputation* part : loop->called_computations()) {
    if (!IsReadInParts(part->parameter_instruction(0))) return std::nullopt;
  }
  return IsReadInParts(loop) ? std::optional(OpenLoop(loop)) : std::nullopt;
}

bool OpenLoop::IsElement(const Instruction* x, int64_t index) const {
  return IsStateElement(x, index) && x->parent() == loop_->while_body();
}

bool OpenLoop::IsTested(int64_t index) const {
  return absl::c_any_of(
      loop_->while_condition()->parameter_instruction(0)->users(),
      [&](const Instruction* x) { return x->tuple_index() == index; });
}

bool OpenLoop::IsInvariant(const Instruction* x) const {
  if (xla::HloPredicateIsOp<Op::kTranspose, Op::kReshape, Op::kSlice>(x))
    return IsInvariant(x->operand(0));
  if (x->opcode() != Op::kGetTupleElement) return x->IsConstant();
  return IsElement(x, x->tuple_index()) &&
         IsElement(next()->operand(x->tuple_index()), x->tuple_index());
}

Instruction* OpenLoop::Before(Instruction* x) const {
  if (x->opcode() == Op::kGetTupleElement)
    return loop_->mutable_operand(0)->mutable_operand(x->tuple_index());
  if (x->IsConstant()) return Add(loop_, x->Clone());
  return Add(loop_, x->CloneWithNewOperands(x->shape(),
                                            {Before(x->mutable_operand(0))}));
}

Instruction* OpenLoop::Carry(Instruction* start) const {
  Instructions starts(loop_->operand(0)->operands().begin(),
                      loop_->operand(0)->operands().end());
  starts.push_back(start);
  Instruction* state = Add(loop_, Instruction::CreateTuple(starts));
  CHECK_OK(loop_->ReplaceOperandWithDifferentShape(0, state));
  Instruction* parameter = loop_->while_body()->parameter_instruction(0);
  for (Instruction* x : {loop_, parameter, next(),
                         loop_->while_condition()->parameter_instruction(0)})
    *x->mutable_shape() = state->shape();
  Instruction* element =
      xla::MakeGetTupleElementHlo(parameter, starts.size() - 1).value();
  next()->AppendOperand(element);
  return element;
}

Instruction* OpenLoop::After(int64_t index) const {
  return xla::MakeGetTupleElementHlo(loop_, index).value();
}

absl::Status OpenLoop::ChangeAfter(
    int64_t index, absl::FunctionRef<Instruction*(Instruction*)> change) const {
  const Instructions readers(loop_->users().begin(), loop_->users().end());
  Instruction* changed = change(After(index));
  for (Instruction* x : readers) {
    if (x->tuple_index() == index)
      ABSL_RETURN_IF_ERROR(x->ReplaceAllUsesWith(changed));
  }
  return absl::OkStatus();
}

}  // namespace xla_ml
