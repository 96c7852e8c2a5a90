#include "xla_ml_pass/analysis/exact_simplifier.h"

#include "absl/status/status_macros.h"
#include "xla/primitive_util.h"
#include "xla/service/hlo_creation_utils.h"

namespace xla_ml {
namespace {

using xla::HloInstruction;
using Op = xla::HloOpcode;

constexpr auto kIsConcatenation = xla::HloPredicateIsOp<Op::kConcatenate>;

class ExactVisitor : public xla::AlgebraicSimplifierVisitor {
 public:
  ExactVisitor(const xla::AlgebraicSimplifierOptions& options,
               xla::AlgebraicSimplifier* pass, bool drops_zeros)
      : AlgebraicSimplifierVisitor(options, pass), drops_zeros_(drops_zeros) {}

#define XLA_ML_EXACT(Handle)                                     \
  absl::Status Handle(HloInstruction* x) override {              \
    return IsInexact(x) ? DropIdentity(x)                        \
                        : AlgebraicSimplifierVisitor::Handle(x); \
  }
  XLA_ML_EXACT(HandleAbs)
  XLA_ML_EXACT(HandleAdd)
  XLA_ML_EXACT(HandleDivide)
  XLA_ML_EXACT(HandleLog)
  XLA_ML_EXACT(HandleMultiply)
  XLA_ML_EXACT(HandlePower)
  XLA_ML_EXACT(HandleRsqrt)
  XLA_ML_EXACT(HandleSqrt)
  XLA_ML_EXACT(HandleSubtract)
#undef XLA_ML_EXACT

  // XLA takes abs(x) >= 0 to hold for a NaN too.
  absl::Status HandleCompare(HloInstruction* x) override {
    if (GreaterSide(x) >= 0) return absl::OkStatus();
    return AlgebraicSimplifierVisitor::HandleCompare(x);
  }

  absl::Status HandleDot(HloInstruction* x) override {
    if (absl::c_any_of(x->operands(), kIsConcatenation) &&
        absl::c_any_of(x->operands(), xla::HloPredicateIsOp<Op::kConstant>)) {
      ABSL_RETURN_IF_ERROR(AddZero(x));
    }
    return AlgebraicSimplifierVisitor::HandleDot(x);
  }

  absl::Status HandleReduce(HloInstruction* x) override {
    if (kIsConcatenation(x->operand(0)) && IsAll(x->operand(1), 0) &&
        x->to_apply()->root_instruction()->opcode() == Op::kAdd &&
        absl::c_linear_search(x->dimensions(),
                              x->operand(0)->concatenate_dimension())) {
      ABSL_RETURN_IF_ERROR(AddZero(x));
    }
    return AlgebraicSimplifierVisitor::HandleReduce(x);
  }

 private:
  // XLA writes a sum over a concatenation out, without the 0 that it starts at.
  absl::Status AddZero(HloInstruction* sum) {
    const bool has_one = absl::c_any_of(sum->users(), [](const auto* user) {
      return user->opcode() == Op::kAdd && IsAll(user->operand(0), 0);
    });
    if (drops_zeros_ || has_one || !IsInexact(sum)) return absl::OkStatus();
    MarkAsChanged();
    return sum->ReplaceAllUsesWith(
        sum->parent()->AddInstruction(HloInstruction::CreateBinary(
            sum->shape(), Op::kAdd, xla::MakeScalarLike(sum, 0), sum)));
  }

  absl::Status DropIdentity(HloInstruction* x) {
    const bool adds = xla::HloPredicateIsOp<Op::kAdd, Op::kSubtract>(x);
    // A complex product with 1 turns an infinity into NaN.
    const bool scales = xla::HloPredicateIsOp<Op::kMultiply, Op::kDivide>(x) &&
                        xla::ShapeUtil::ElementIsFloating(x->shape());
    if (adds ? !drops_zeros_ : !scales) return absl::OkStatus();
    const bool commutes = xla::HloPredicateIsOp<Op::kAdd, Op::kMultiply>(x);
    for (int side = 1; side >= !commutes; --side) {
      HloInstruction* other = x->mutable_operand(1 - side);
      if (IsAll(x->operand(side), scales) &&
          xla::ShapeUtil::Compatible(x->shape(), other->shape())) {
        return ReplaceInstruction(x, other);
      }
    }
    return absl::OkStatus();
  }

  const bool drops_zeros_;
};

// As a sum of products, it would round each of them to its narrow type.
bool HasNarrowDot(const xla::HloModule& module) {
  return absl::c_any_of(module.computations(), [](const auto* computation) {
    return absl::c_any_of(computation->instructions(), [](const auto* x) {
      return x->opcode() == Op::kDot && IsInexact(x->operand(0)) &&
             xla::primitive_util::BitWidth(
                 x->operand(0)->shape().element_type()) < 32;
    });
  });
}

}  // namespace

absl::StatusOr<bool> ExactSimplifier::RunImpl(
    xla::HloModule* module,
    const absl::flat_hash_set<absl::string_view>& threads) {
  xla::AlgebraicSimplifierOptions options = options_;
  options.set_minmax_propagate_nan(
      !module->config().debug_options().xla_cpu_enable_fast_min_max());
  if (HasNarrowDot(*module)) options.set_enable_dot_strength_reduction(false);
  ExactVisitor visitor(options, this, drops_zeros_);
  bool changed = false;
  for (auto* computation : module->MakeNonfusionComputations(threads))
    changed |= visitor.Run(computation, options, this);
  return changed;
}

bool IsInexact(const HloInstruction* x) {
  const xla::PrimitiveType type = x->shape().element_type();
  return xla::primitive_util::IsFloatingPointType(type) ||
         xla::primitive_util::IsComplexType(type);
}

int GreaterSide(const HloInstruction* x) {
  if (x->opcode() != Op::kCompare || !IsInexact(x->operand(0))) return -1;
  const auto direction = x->comparison_direction();
  if (direction == xla::ComparisonDirection::kGe) return 0;
  return direction == xla::ComparisonDirection::kLe ? 1 : -1;
}

bool IsAll(const HloInstruction* x, int8_t value) {
  if (x->opcode() == Op::kBroadcast) return IsAll(x->operand(0), value);
  return x->IsConstant() && x->literal().IsAll(value);
}

}  // namespace xla_ml
