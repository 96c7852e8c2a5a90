#include "xla_ml_pass/rewrites/shared/formula.h"

#include "xla/hlo/builder/lib/loops.h"

namespace xla_ml {

Instruction* Apply(const Instruction* origin, const Instructions& operands,
                   Formula formula) {
  xla::XlaBuilder builder("formula");
  builder.SetOpMetadata(origin->metadata());
  std::vector<XlaOp> parameters;
  for (const Instruction* x : operands) {
    parameters.push_back(xla::Parameter(&builder, parameters.size(),
                                        ShapeLike(x, DimsOf(x)), "operand"));
  }
  xla::XlaComputation built = builder.Build(formula(parameters)).value();
  xla::HloModule* module = origin->GetModule();
  xla::HloComputation* function =
      xla::XlaComputationToHloComputation(built, module).value();
  absl::flat_hash_map<const Instruction*, Instruction*> copies;
  for (const Instruction* x : function->MakeInstructionPostOrder()) {
    Instructions inputs;
    for (const Instruction* input : x->operands())
      inputs.push_back(copies.at(input));
    copies[x] = x->opcode() == Op::kParameter
                    ? operands[x->parameter_number()]
                    : Add(origin, x->CloneWithNewOperands(x->shape(), inputs));
  }
  return copies.at(function->root_instruction());
}

absl::Status ReplaceBy(Instruction* x, Formula formula) {
  return x->ReplaceAllUsesWith(
      Apply(x, {x->operands().begin(), x->operands().end()}, formula));
}

std::vector<XlaOp> Repeat(
    int64_t trips, Operands state,
    absl::FunctionRef<std::vector<XlaOp>(XlaOp, Operands)> step) {
  const auto body = [&](XlaOp trip, Operands now, xla::XlaBuilder*) {
    return step(trip, now);
  };
  return xla::ForEachIndex(trips, xla::S32, body, state, "repeat",
                           state[0].builder())
      .value();
}

Dims DimsOf(XlaOp x) {
  const auto dims = x.builder()->GetShapePtr(x).value()->dimensions();
  return {dims.begin(), dims.end()};
}

xla::PrimitiveType TypeOf(XlaOp x) {
  return x.builder()->GetShapePtr(x).value()->element_type();
}

XlaOp Barrier(XlaOp x) {
  return xla::internal::XlaBuilderFriend::BuildAddDependency(
      x.builder(), x, xla::CreateToken(x.builder()),
      x.builder()->GetShape(x).value());
}

XlaOp Pick(XlaOp x, int64_t axis, int64_t index) {
  return xla::Reshape(xla::SliceInDim(x, index, index + 1, 1, axis),
                      Without(DimsOf(x), axis));
}

XlaOp Stack(Operands parts) {
  Dims dims = DimsOf(parts[0]);
  dims.insert(dims.begin(), 1);
  std::vector<XlaOp> rows;
  for (XlaOp part : parts) rows.push_back(xla::Reshape(part, dims));
  return xla::ConcatInDim(parts[0].builder(), rows, 0);
}

XlaOp Places(XlaOp like, int64_t axis) {
  return xla::Iota(like.builder(),
                   xla::ShapeUtil::MakeShape(xla::S32, DimsOf(like)), axis);
}

}  // namespace xla_ml
