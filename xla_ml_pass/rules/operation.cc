#include "xla_ml_pass/rules/operation.h"

#include <cfloat>
#include <cmath>

#include "xla/hlo/ir/hlo_instructions.h"

namespace xla_ml {
namespace {

// The comparisons and conversions have names of their own.
// clang-format off
constexpr Op kElementwise[] = {
    Op::kAbs, Op::kAdd, Op::kAnd, Op::kCeil, Op::kClamp, Op::kDivide,
    Op::kFloor, Op::kIsFinite, Op::kMaximum, Op::kMinimum, Op::kMultiply,
    Op::kNegate, Op::kNot, Op::kOr, Op::kRemainder, Op::kSelect,
    Op::kShiftLeft, Op::kShiftRightArithmetic, Op::kShiftRightLogical,
    Op::kSign, Op::kSubtract, Op::kXor};
constexpr xla::PrimitiveType kTypes[] = {
    xla::PRED, xla::S8, xla::S16, xla::S32, xla::S64, xla::U8, xla::U16,
    xla::U32, xla::U64, xla::F32, xla::F64, xla::C64, xla::C128};
// clang-format on
constexpr int64_t kMostConcatenated = 4;

bool IsAmong(absl::string_view name,
             std::initializer_list<absl::string_view> names) {
  return absl::c_linear_search(names, name);
}

bool IsPlainArray(const Instruction* x) {
  return x->shape().IsArray() && Size(x) > 0 && Size(x) < kSizeLimit &&
         absl::c_linear_search(kTypes, x->shape().element_type());
}

std::optional<Operation> ComparisonOf(const Instruction* x,
                                      Instructions sides) {
  if (x->comparison_order() == xla::ComparisonOrder::kTotal &&
      !sides[0]->shape().AreAllLeavesIntegers() &&
      sides[0]->shape().element_type() != xla::PRED)
    return std::nullopt;
  switch (x->comparison_direction()) {
    case xla::ComparisonDirection::kEq:
      return Operation{"eq", sides};
    case xla::ComparisonDirection::kNe:
      return Operation{"ne", sides};
    case xla::ComparisonDirection::kLt:
      return Operation{"lt", sides};
    case xla::ComparisonDirection::kLe:
      return Operation{"le", sides};
    case xla::ComparisonDirection::kGt:
      return Operation{"lt", {sides[1], sides[0]}};
    case xla::ComparisonDirection::kGe:
      return Operation{"le", {sides[1], sides[0]}};
  }
}

std::optional<Operation> ElementwiseOf(const Instruction* x,
                                       const Instructions& operands) {
  if (absl::c_any_of(operands, [&](const Instruction* operand) {
        return operand->shape().dimensions() != x->shape().dimensions() &&
               FillOf(operand) == nullptr;
      }))
    return std::nullopt;
  if (x->opcode() == Op::kConvert) return Operation{"to", operands};
  if (x->opcode() == Op::kCompare) return ComparisonOf(x, operands);
  const xla::PrimitiveType type = x->shape().element_type();
  const bool is_typed_alike =
      x->opcode() == Op::kIsFinite ||
      absl::c_all_of(
          absl::MakeSpan(operands).subspan(x->opcode() == Op::kSelect),
          [&](auto* one) { return one->shape().element_type() == type; });
  const bool is_logic =
      xla::HloPredicateIsOp<Op::kAnd, Op::kOr, Op::kXor, Op::kNot, Op::kSelect,
                            Op::kIsFinite>(x);
  if (!is_typed_alike || (type == xla::PRED && !is_logic)) return std::nullopt;
  return Operation{std::string(xla::HloOpcodeString(x->opcode())), operands};
}

// The one axis where they differ; else -1.
int64_t OnlyOtherAxis(const Instruction* a, const Instruction* b) {
  int64_t axis = -1;
  for (size_t i = 0; i < a->shape().dimensions().size(); ++i) {
    if (a->shape().dimensions(i) == b->shape().dimensions(i)) continue;
    if (std::exchange(axis, i) >= 0) return -1;
  }
  return axis;
}

std::optional<Operation> PadOf(const Instruction* x, Operation pad) {
  for (const auto& along : x->padding_config().dimensions()) {
    if (along.edge_padding_low() < 0 || along.edge_padding_high() < 0 ||
        along.interior_padding() != 0)
      return std::nullopt;
  }
  const auto& own = x->padding_config().dimensions(pad.axis);
  pad.sizes = {own.edge_padding_low(), own.edge_padding_high()};
  return pad;
}

std::optional<Operation> AlongAxis(const Instruction* x,
                                   const Instructions& in) {
  const std::string name(xla::HloOpcodeString(x->opcode()));
  if (x->opcode() == Op::kIota) {
    const int64_t axis =
        static_cast<const xla::HloIotaInstruction*>(x)->iota_dimension();
    return Operation{name, {}, {x->shape().dimensions(axis)}, axis};
  }
  if (absl::c_none_of(in, [&](const Instruction* operand) {
        return xla::ShapeUtil::SameElementType(operand->shape(), x->shape());
      }))
    return std::nullopt;
  if (x->opcode() == Op::kConcatenate) {
    if (x->operand_count() > kMostConcatenated) return std::nullopt;
    return Operation{name, in, {}, x->concatenate_dimension()};
  }
  const int64_t axis =
      OnlyOtherAxis(x, in[x->opcode() == Op::kDynamicUpdateSlice]);
  if (axis < 0) return std::nullopt;
  if (x->opcode() == Op::kPad) return PadOf(x, {name, in, {}, axis});
  if (x->opcode() == Op::kSlice) {
    if (x->slice_strides(axis) != 1) return std::nullopt;
    return Operation{
        name, in, {x->slice_starts(axis), x->slice_limits(axis)}, axis};
  }
  // Starts on the other axes are clamped to 0.
  const int64_t arrays = x->opcode() == Op::kDynamicSlice ? 1 : 2;
  if (!DimsOf(in[arrays]).empty()) return std::nullopt;
  if (arrays == 2)
    return Operation{name, {in[0], in[1], in[2 + axis]}, {}, axis};
  return Operation{
      name, {in[0], in[1 + axis]}, {x->shape().dimensions(axis)}, axis};
}

}  // namespace

std::optional<Operation> OperationOf(Instruction* x, bool along_axis) {
  const bool is_elementwise =
      xla::HloPredicateIsOp<Op::kCompare, Op::kConvert>(x) ||
      absl::c_linear_search(kElementwise, x->opcode());
  const bool moves =
      along_axis
          ? IsAxisName(xla::HloOpcodeString(x->opcode()))
          : xla::HloPredicateIsOp<Op::kBroadcast, Op::kReshape, Op::kReverse,
                                  Op::kSlice, Op::kTranspose>(x);
  if ((!is_elementwise && !moves) || !IsPlainArray(x) || FillOf(x) ||
      !absl::c_all_of(x->operands(), IsPlainArray))
    return std::nullopt;
  const Instructions operands(x->operands().begin(), x->operands().end());
  if (is_elementwise) return ElementwiseOf(x, operands);
  if (along_axis) return AlongAxis(x, operands);
  return Operation{x->opcode() == Op::kReshape ? "reshape" : "move", operands};
}

bool IsElementwiseName(absl::string_view name) {
  return IsAmong(name, {"eq", "ne", "lt", "le", "to"}) ||
         absl::c_any_of(kElementwise, [&](Op opcode) {
           return xla::HloOpcodeString(opcode) == name;
         });
}

bool IsAxisName(absl::string_view name) {
  return IsAmong(name, {"concatenate", "dynamic-slice", "dynamic-update-slice",
                        "iota", "pad", "slice"});
}

// The order of floats decides which product LLVM fuses with a sum.
bool Commutes(const Operation& operation) {
  if (IsAmong(operation.name, {"eq", "ne", "and", "or", "xor"})) return true;
  return IsAmong(operation.name, {"add", "multiply", "maximum", "minimum"}) &&
         operation.operands[0]->shape().AreAllLeavesIntegers();
}

bool IsSameMove(const Instruction* a, const Instruction* b) {
  if (a->opcode() != b->opcode() || DimsOf(a) != DimsOf(b) ||
      DimsOf(a->operand(0)) != DimsOf(b->operand(0)))
    return false;
  if (a->opcode() != Op::kSlice) return a->dimensions() == b->dimensions();
  return a->slice_starts() == b->slice_starts() &&
         a->slice_strides() == b->slice_strides();
}

const Instruction* FillOf(const Instruction* x) {
  while (x->opcode() == Op::kBroadcast) x = x->operand(0);
  return x->IsConstant() && Size(x) == 1 ? x : nullptr;
}

bool IsSameFill(const Instruction* a, const Instruction* b) {
  const auto bytes = [](const Instruction* x) {
    const xla::Literal& literal = FillOf(x)->literal();
    return absl::string_view(static_cast<const char*>(literal.untyped_data()),
                             literal.size_bytes());
  };
  return xla::ShapeUtil::SameElementType(a->shape(), b->shape()) &&
         bytes(a) == bytes(b);
}

Interval BoundsOf(const xla::Literal& literal) {
  const xla::PrimitiveType type = literal.shape().element_type();
  const auto over = [&](auto zero) -> Interval {
    const auto values = literal.data<decltype(zero)>();
    const auto [low, high] = absl::c_minmax_element(values);
    return {Number(*low), Number(*high)};
  };
  if (literal.element_count() == 0) return Interval::Of(type);
  switch (type) {
      // clang-format off
    case xla::PRED: return over(false);
    case xla::S8: return over(int8_t());
    case xla::S16: return over(int16_t());
    case xla::S32: return over(int32_t());
    case xla::S64: return over(int64_t());
    case xla::U8: return over(uint8_t());
    case xla::U16: return over(uint16_t());
    case xla::U32: return over(uint32_t());
    case xla::U64: return over(uint64_t());
    // clang-format on
    default:
      break;
  }
  if ((type != xla::F32 && type != xla::F64) || literal.element_count() > 1)
    return Interval::Of(type);
  // XLA may read a denormal as 0, and so may the conversion to a Number.
  const char* bytes = static_cast<const char*>(literal.untyped_data());
  const bool is_zero = std::all_of(bytes, bytes + literal.size_bytes(),
                                   [](char byte) { return byte == 0; });
  const Interval point = type == xla::F32 ? over(0.f) : over(0.);
  if (is_zero || std::abs(point.low) >= FLT_MIN) return point;
  return {-FLT_MIN, FLT_MIN, std::isnan(point.low)};
}

}  // namespace xla_ml
