#include "xla_ml_pass/rewrites/shared/packed_keys.h"

namespace xla_ml {

bool IsFloat(const Instruction* x) {
  return xla::ShapeUtil::ElementIsFloating(x->shape());
}

bool FitsInKey(const Instruction* x) {
  return absl::c_linear_search(
      std::array{xla::F32, xla::BF16, xla::F16, xla::S32, xla::S16, xla::S8,
                 xla::U32, xla::U16, xla::U8},
      x->shape().element_type());
}

bool HasPackablePlaces(const Instruction* x) {
  return Size(x->operand(0)) >= 2 && Size(x->operand(0)) <= INT32_MAX;
}

Instruction* Key(Instruction* x, Direction direction) {
  Instruction* key = nullptr;
  if (IsFloat(x)) {
    const bool is_double = x->shape().element_type() == xla::F64;
    key = is_double ? MakeBitcastConvertToHlo(x, xla::S64)
                    : MakeBitcastConvertToHlo(MakeConvertToHlo(x, xla::F32),
                                              xla::S32);
    Instruction* sign =
        MakeBinaryHlo(Op::kShiftRightArithmetic, key,
                      xla::MakeScalarLike(key, is_double ? 63 : 31))
            .value();
    Instruction* rest =
        xla::MakeScalarLike(key, is_double ? INT64_MAX : INT32_MAX);
    key = MakeBinaryHlo(Op::kXor, key,
                        MakeBinaryHlo(Op::kAnd, sign, rest).value())
              .value();
  } else if (x->shape().element_type() == xla::U32) {
    key = MakeBinaryHlo(Op::kXor, MakeBitcastConvertToHlo(x, xla::S32),
                        Constant<int32_t>(x, INT32_MIN))
              .value();
  } else {
    key = MakeConvertToHlo(x, xla::S32);
  }
  if (direction == Direction::kLt) return key;
  return MakeBinaryHlo(Op::kXor, key, xla::MakeScalarLike(key, -1)).value();
}

Instruction* Pack(Instruction* key, Instruction* place) {
  Instruction* high =
      MakeBinaryHlo(Op::kShiftLeft, MakeConvertToHlo(key, xla::S64),
                    Constant<int64_t>(key, 32))
          .value();
  return MakeBinaryHlo(Op::kOr, high, MakeConvertToHlo(place, xla::S64))
      .value();
}

Instruction* PlaceIn(Instruction* packed) {
  return MakeConvertToHlo(
      MakeBinaryHlo(Op::kAnd, packed, Constant<int64_t>(packed, INT32_MAX))
          .value(),
      xla::S32);
}

xla::HloComputation* Scalar(
    xla::HloModule& module,
    absl::FunctionRef<Instruction*(Instruction*, Instruction*)> root) {
  xla::HloComputation::Builder builder("packed");
  const xla::Shape shape = xla::ShapeUtil::MakeShape(xla::S64, {});
  Instruction* a =
      builder.AddInstruction(Instruction::CreateParameter(0, shape, "a"));
  Instruction* b =
      builder.AddInstruction(Instruction::CreateParameter(1, shape, "b"));
  xla::HloComputation* function =
      module.AddEmbeddedComputation(builder.Build());
  function->set_root_instruction(root(a, b), /*accept_different_shape=*/true);
  return function;
}

}  // namespace xla_ml
