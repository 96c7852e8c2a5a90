#include "xla_ml_pass/guards/folds.h"

#include "absl/status/status_macros.h"
#include "xla/literal_util.h"
#include "xla_ml_pass/analysis/exact_simplifier.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/guards/narrow_floats.h"
#include "xla_ml_pass/guards/shields.h"
#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

// What an operand is, with an example of a fold that it allows.
enum Reason {
  kZero,           // -0 + 0 => -0
  kConstant,       // x / 15 => x * (1 / 15), and pow(x, 3) => x * x * x
  kSpread,         // x / broadcast(y) => x * broadcast(1 / y)
  kSpreadOnce,     // The same, in versions where y must have no other user.
  kSpreadOnly,     // The same, once the broadcasts of y have become one.
  kSpreadScalar,   // The same, in versions where y must be a scalar.
  kShifted,        // (x + 1e8) - 1e8 => x
  kScaled,         // (x * 1e30) * 1e30 => x * inf
  kSameFactor,     // x * 0.5 + y * 0.5 => (x + y) * 0.5
  kScattered,      // x + scatter(zeros, y) => scatter(x, y)
  kFlag,           // convert(false) * inf => 0
  kUnrounded,      // convert(dot in bf16) => dot in f32
  kSquare,         // sqrt(x * x) => abs(x)
  kUsedOnce,       // x / sqrt(y) => x * rsqrt(y), if nothing else reads it
  kNotNegative,    // abs(NaN) >= 0 => true
  kIfSwapped,      // (1e8 + x) - 1e8 => x, once the constant is on the right
  kFirstFunction,  // exp(x) * exp(y) => exp(x + y), (x / y) / z => x / (y * z)
};
// A fold through a broadcast is another one than the same fold without it.
constexpr int kThroughBroadcast = 32;
// Whether two constants meet depends on their forms, and a rewrite can turn a
// vector of them into scalars. From here on there is a bit for each case.
constexpr int kFirstCase = 64;
enum Form { kArray, kSpreadArray, kScalar, kVariable, kForms };

// XLA expands a logistic into a division. A custom call is a foreign function.
constexpr Op kFunctions[] = {Op::kExp,      Op::kPower,   Op::kCustomCall,
                             Op::kSqrt,     Op::kRsqrt,   Op::kDivide,
                             Op::kLogistic, Op::kMultiply};

template <Op... kAnyOf>
bool Is(const Instruction* x) {
  return xla::HloPredicateIsOp<kAnyOf...>(x);
}

const Instruction* PastZeros(const Instruction* x) {
  if (Is<Op::kAdd, Op::kSubtract>(x) && IsAll(x->operand(1), 0))
    return PastZeros(x->operand(0));
  if (Is<Op::kAdd>(x) && IsAll(x->operand(0), 0))
    return PastZeros(x->operand(1));
  return x;
}

const Instruction* Source(const Instruction* x) {
  x = PastZeros(x);
  if (!Is<Op::kBroadcast>(x)) return x;
  // A fold through the broadcast puts an operation there, and the reshapes
  // move.
  do x = x->operand(0);
  while (Is<Op::kReshape>(x));
  return Source(x);
}

bool IsConstant(const Instruction* x) { return Source(x)->IsConstant(); }
bool IsSpread(const Instruction* x) { return Is<Op::kBroadcast>(PastZeros(x)); }

bool IsInfinite(const Instruction* x) {
  return x->IsConstant() && (x->literal().IsAllFloat(INFINITY) ||
                             x->literal().IsAllFloat(-INFINITY));
}

Form FormOf(const Instruction* x) {
  if (!IsConstant(x)) return kVariable;
  if (!IsSpread(x)) return kArray;
  return DimsOf(Source(x)).empty() ? kScalar : kSpreadArray;
}

// The constant that it multiplies or divides by, if any.
const Instruction* Factor(const Instruction* x) {
  if (!Is<Op::kMultiply, Op::kDivide>(x)) return nullptr;
  if (IsConstant(x->operand(1))) return Source(x->operand(1));
  const bool is_first = Is<Op::kMultiply>(x) && IsConstant(x->operand(0));
  return is_first ? Source(x->operand(0)) : nullptr;
}

bool HasSpreadConstantFirst(const Instruction* x) {
  return Is<Op::kAdd, Op::kMultiply>(x) && FormOf(x->operand(0)) == kScalar;
}

bool IsFunction(const Instruction* x) {
  return absl::c_linear_search(kFunctions, x->opcode()) &&
         (!Is<Op::kCustomCall>(x) || IsForeignElementwise(x));
}

int FunctionReason(const Instruction* x) {
  return kFirstFunction +
         (absl::c_find(kFunctions, x->opcode()) - std::begin(kFunctions));
}

bool IsScalarFunction(const xla::HloComputation& computation) {
  return !absl::c_all_of(computation.caller_instructions(),
                         Is<Op::kWhile, Op::kConditional, Op::kCall>);
}

// XLA aborts on a barrier in the function of a scatter or the like. That folds
// only where it is inlined, with what its caller reads.
absl::Status HideArguments(const xla::HloComputation& function) {
  for (Instruction* caller : function.caller_instructions()) {
    if (KindOf(*caller) == kScatter) continue;
    for (int64_t i = 0; i < caller->operand_count(); ++i) {
      Instruction* x = caller->mutable_operand(i);
      if (!IsInexact(x)) continue;
      Instruction* ones =
          Filled(x, xla::LiteralUtil::One(x->shape().element_type()));
      ABSL_RETURN_IF_ERROR(caller->ReplaceOperandWith(i, Opaque(x, ones)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool MayFold(const Instruction* x) {
  if (GreaterSide(x) >= 0) return true;
  return IsInexact(x) &&
         (Is<Op::kAdd, Op::kSubtract, Op::kMultiply, Op::kDivide, Op::kPower,
             Op::kLog, Op::kSqrt, Op::kRsqrt, Op::kConvert, Op::kMaximum,
             Op::kMinimum>(x) ||
          IsForeignElementwise(x));
}

Folds FoldsAt(const Instruction* x, int64_t operand) {
  const Instruction *own = x->operand(operand), *from = Source(own);
  const Instruction* other = x->operand((operand + 1) % x->operand_count());
  Folds folds;
  // It is computed as it is written, only sooner.
  if (absl::c_all_of(x->operands(), IsConstant)) return folds;
  const auto note = [&](int reason, bool holds) {
    if (holds) folds.set(reason + (IsSpread(own) ? kThroughBroadcast : 0));
  };
  const auto note_function = [&](bool holds) {
    if (IsFunction(from)) note(FunctionReason(from), holds);
  };
  const bool is_factor = IsConstant(other) || IsSpread(other);
  switch (x->opcode()) {
    case Op::kAdd:
    case Op::kSubtract: {
      folds[kZero] = IsAll(from, 0) && (Is<Op::kAdd>(x) || operand == 1);
      note(kShifted, IsConstant(other) && Is<Op::kAdd, Op::kSubtract>(from) &&
                         absl::c_any_of(from->operands(), IsConstant));
      const Instruction *a = Factor(from), *b = Factor(Source(other));
      note(kSameFactor, operand == 0 && a && b && a->Identical(*b));
      note(kScattered, Is<Op::kScatter, Op::kDynamicUpdateSlice>(from));
      break;
    }
    case Op::kMultiply:
      note(kScaled, Factor(from) && (is_factor || Factor(Source(other))));
      note(kFlag, Is<Op::kConvert>(from) &&
                      from->operand(0)->shape().element_type() == xla::PRED);
      note_function(Is<Op::kExp, Op::kPower, Op::kCustomCall>(from) ||
                    (Is<Op::kSqrt, Op::kRsqrt>(from) &&
                     from->opcode() == Source(other)->opcode()));
      break;
    case Op::kDivide:
      if (operand == 0) {
        note(kScaled, Factor(from) && is_factor);
        note(kFlag, Is<Op::kConvert>(from) && is_factor);
        note_function(!Is<Op::kMultiply, Op::kSqrt, Op::kRsqrt>(from));
      } else if (from->IsConstant()) {
        folds.set(kConstant);
      } else {
        note(kSpread, IsSpread(own));
        note(
            kSpreadOnly,
            IsSpread(own) && absl::c_all_of(PastZeros(own)->operand(0)->users(),
                                            Is<Op::kBroadcast>));
        note(kSpreadScalar, IsSpread(own) && DimsOf(from).empty());
        note(kSpreadOnce,
             IsSpread(own) && PastZeros(own)->operand(0)->user_count() == 1);
        note(kUsedOnce,
             Is<Op::kSqrt, Op::kRsqrt>(from) && from->user_count() == 1);
        note(kScaled, Factor(from) && IsSpread(own));
        note_function(!Is<Op::kMultiply>(from));
      }
      break;
    case Op::kMaximum:
    case Op::kMinimum:
      // Under this flag a NaN in the second operand is dropped, unless the code
      // generator folds max(-inf, x) into x.
      folds[kConstant] = operand == 0 && IsInfinite(from) &&
                         x->GetModule()
                             ->config()
                             .debug_options()
                             .xla_cpu_enable_fast_min_max();
      break;
    case Op::kCompare:
      folds[kNotNegative] =
          operand == GreaterSide(x) && IsAll(Source(other), 0) &&
          (Is<Op::kAbs, Op::kExp, Op::kMaximum, Op::kMinimum, Op::kPower,
              Op::kSelect>(from) ||
           (Is<Op::kMultiply>(from) && from->operand(0) == from->operand(1)));
      break;
    case Op::kConvert:
      note(kUnrounded, MayBeWidenedLater(own));
      break;
    default:
      folds[kConstant] = Is<Op::kPower>(x) && operand == 1 &&
                         from->IsConstant() && from->literal().IsAllFirst();
      note(kSquare,
           Is<Op::kMultiply>(from) && from->operand(0) == from->operand(1));
      note_function(operand == 0);
  }
  const int through = IsSpread(own) ? kThroughBroadcast : 0;
  folds[kIfSwapped] =
      (folds[kShifted + through] || folds[kScaled + through]) &&
      IsConstant(other) &&
      (HasSpreadConstantFirst(x) || HasSpreadConstantFirst(from));
  if (folds[kShifted + through] || folds[kScaled + through] ||
      folds[kSameFactor + through]) {
    const int forms =
        (FormOf(from->operand(0)) * kForms + FormOf(from->operand(1))) *
            kForms +
        FormOf(other);
    folds.set(kFirstCase + 2 * forms + (from->user_count() == 1));
  }
  return folds;
}

Folds Chained(Folds folds) {
  for (int reason : {kZero, kScattered, kUnrounded, kSpreadOnce, kSpreadOnly,
                     kUsedOnce, kNotNegative})
    folds.reset(reason).reset(reason + kThroughBroadcast);
  return folds;
}

bool IsDoubtful(Folds folds) { return folds[kIfSwapped]; }

const Instruction* Partner(const Instruction* x, int64_t operand) {
  return Source(x->operand(operand));
}

Instruction* Hidden(Instruction* x) {
  return xla::ShapeUtil::ElementIsFloating(x->shape()) ? Rounded(x) : Opaque(x);
}

absl::Status KeepAddedZero(Instruction* x) {
  for (int side = 0; Is<Op::kAdd>(x) && side < 2; ++side) {
    if (!IsAll(x->operand(side), 0)) continue;
    Instruction* negated =
        Add(x, Instruction::CreateUnary(x->shape(), Op::kNegate,
                                        x->mutable_operand(1 - side)));
    return x->parent()->ReplaceWithNewInstruction(
        x, Instruction::CreateBinary(x->shape(), Op::kSubtract,
                                     x->mutable_operand(side), negated));
  }
  return absl::OkStatus();
}

absl::Status Prevent(Folds folds, Instruction* x, int64_t operand) {
  Instruction* hidden = x->mutable_operand(operand);
  // XLA would fold a rounding of a constant, and move one past a broadcast. It
  // cannot move a select that has the other operand for its other side.
  const auto is_due = [&](int reason) {
    return folds[reason + kThroughBroadcast];
  };
  const bool needs_select =
      folds[kZero] || folds[kConstant] ||
      absl::c_any_of(
          std::array{kSpread, kSpreadOnce, kSpreadOnly, kSpreadScalar}, is_due);
  const bool needs_barrier =
      needs_select || !xla::ShapeUtil::ElementIsFloating(hidden->shape());
  if (needs_barrier && IsScalarFunction(*x->parent()))
    return HideArguments(*x->parent());
  return x->ReplaceOperandWith(
      operand, needs_select ? Opaque(hidden, x->mutable_operand(1 - operand))
                            : Hidden(hidden));
}

}  // namespace xla_ml
