#include "xla_ml_pass/cpu/reference.h"

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/service/hlo_verifier.h"

namespace xla_ml {
namespace {

using xla::HloInstruction;
using xla::Shape;
using Op = xla::HloOpcode;

Shape Widened(Shape shape) {
  xla::ShapeUtil::ForEachMutableSubshape(
      &shape, [](Shape* part, const xla::ShapeIndex&) {
        const xla::PrimitiveType type = part->element_type();
        if (type == xla::F32 || type == xla::F16 || type == xla::BF16)
          part->set_element_type(xla::F64);
        if (type == xla::C64) part->set_element_type(xla::C128);
      });
  return shape;
}

HloInstruction* Converted(HloInstruction* x, const Shape& shape) {
  if (xla::ShapeUtil::Compatible(x->shape(), shape)) return x;
  xla::HloComputation& computation = *x->parent();
  if (!shape.IsTuple())
    return computation.AddInstruction(HloInstruction::CreateConvert(shape, x));
  std::vector<HloInstruction*> parts;
  for (const Shape& part : shape.tuple_shapes()) {
    parts.push_back(
        Converted(computation.AddInstruction(
                      HloInstruction::CreateGetTupleElement(x, parts.size())),
                  part));
  }
  return computation.AddInstruction(HloInstruction::CreateTuple(parts));
}

// These mean something else in another type.
bool KeepsItsTypes(const HloInstruction* x) {
  if (x->opcode() == Op::kParameter) return x->parent()->IsEntryComputation();
  return xla::HloPredicateIsOp<Op::kConstant, Op::kBitcastConvert,
                               Op::kCustomCall, Op::kRng, Op::kRngBitGenerator,
                               Op::kStochasticConvert>(x);
}

absl::StatusOr<bool> Widen(xla::HloComputation& computation) {
  const Shape result = computation.root_instruction()->shape();
  absl::flat_hash_map<const HloInstruction*, Shape> narrow;
  for (HloInstruction* x : computation.MakeInstructionPostOrder()) {
    const Shape before = x->shape(), wide = Widened(before);
    if (!KeepsItsTypes(x)) {
      if (before != wide) narrow[x] = before;
      *x->mutable_shape() = wide;
      continue;
    }
    if (!x->called_computations().empty())
      return absl::UnimplementedError("a custom call takes a computation");
    for (int64_t i = 0; i < x->operand_count(); ++i) {
      const auto found = narrow.find(x->operand(i));
      if (found == narrow.end()) continue;
      ABSL_RETURN_IF_ERROR(x->ReplaceOperandWithDifferentShape(
          i, Converted(x->mutable_operand(i), found->second)));
    }
    if (before == wide) continue;
    const std::vector<HloInstruction*> users(x->users().begin(),
                                             x->users().end());
    HloInstruction* widened = Converted(x, wide);
    narrow[widened] = before;
    for (HloInstruction* user : users)
      ABSL_RETURN_IF_ERROR(x->ReplaceUseWithDifferentShape(user, widened));
    if (x->IsRoot()) computation.set_root_instruction(widened, true);
  }
  if (computation.IsEntryComputation()) {
    computation.set_root_instruction(
        Converted(computation.root_instruction(), result),
        /*accept_different_shape=*/true);
  }
  return !narrow.empty();
}

}  // namespace

absl::StatusOr<bool> WidenFloats(xla::HloModule& module) {
  // A new root of another shape would reset these.
  const xla::HloInputOutputAliasConfig aliases =
      module.input_output_alias_config();
  bool widened = false;
  for (xla::HloComputation* computation : module.MakeComputationPostOrder()) {
    ABSL_ASSIGN_OR_RETURN(const bool changed, Widen(*computation));
    widened |= changed;
  }
  module.input_output_alias_config() = aliases;
  ABSL_RETURN_IF_ERROR(xla::HloVerifier(/*layout_sensitive=*/false,
                                        /*allow_mixed_precision=*/true)
                           .Run(&module)
                           .status());
  return widened;
}

}  // namespace xla_ml
