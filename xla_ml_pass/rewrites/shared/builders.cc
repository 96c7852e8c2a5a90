#include "xla_ml_pass/rewrites/shared/builders.h"

#include "xla/literal_util.h"
#include "xla/permutation_util.h"

namespace xla_ml {
namespace {

Instructions Starts(Instruction* x, int64_t axis, Instruction* start) {
  Instructions starts(DimsOf(x).size(),
                      xla::MakeR0ConstantHlo<int32_t>(x->parent(), 0));
  starts[axis] = start;
  return starts;
}

}  // namespace

Instruction* Add(const Instruction* beside, std::unique_ptr<Instruction> x) {
  return const_cast<xla::HloComputation*>(beside->parent())
      ->AddInstruction(std::move(x));
}

Instruction* Reshape(Instruction* x, const Dims& dims) {
  return DimsOf(x) == dims ? x : MakeReshapeHlo(dims, x).value();
}

Instruction* Transpose(Instruction* x, const Dims& order) {
  return Add(x, Instruction::CreateTranspose(
                    ShapeLike(x, xla::Permute(DimsOf(x), order)), x, order));
}

Instruction* Filled(const Instruction* like, xla::Literal scalar) {
  return MakeBroadcastHlo(
      Add(like, Instruction::CreateConstant(std::move(scalar))), {},
      DimsOf(like));
}

Instruction* Pick(Instruction* x, int64_t axis, int64_t index) {
  Dims limits = DimsOf(x), starts(limits.size(), 0);
  starts[axis] = index;
  limits[axis] = index + 1;
  return Reshape(
      MakeSliceHlo(x, starts, limits, Dims(limits.size(), 1)).value(),
      Without(limits, axis));
}

Instruction* DynamicSlice(Instruction* x, int64_t axis, Instruction* start,
                          int64_t size) {
  Dims dims = DimsOf(x);
  dims[axis] = size;
  return MakeDynamicSliceHlo(x, Starts(x, axis, start), dims).value();
}

Instruction* Update(Instruction* x, Instruction* update, int64_t axis,
                    Instruction* start) {
  return MakeDynamicUpdateSliceHlo(x, update, Starts(x, axis, start)).value();
}

Instruction* Sum(Instructions terms) {
  // As a dot's sum starts, for the sign of a zero.
  if (terms.size() > 1) {
    const xla::PrimitiveType type = terms[0]->shape().element_type();
    terms[0] =
        MakeBinaryHlo(Op::kAdd, Filled(terms[0], xla::LiteralUtil::Zero(type)),
                      terms[0])
            .value();
  }
  for (size_t i = 0; i + 1 < terms.size(); i += 2) {
    terms.push_back(MakeBinaryHlo(Op::kAdd, terms[i], terms[i + 1]).value());
  }
  return terms.back();
}

Instruction* Barrier(Instruction* x) {
  return Add(x, Instruction::CreateAddDependency(
                    x, Add(x, Instruction::CreateToken())));
}

}  // namespace xla_ml
