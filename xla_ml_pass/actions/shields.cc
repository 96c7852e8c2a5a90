#include "xla_ml_pass/actions/shields.h"

#include <set>
#include <tuple>

#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/primitive_util.h"

namespace xla_ml {
namespace {

using xla::HloInstruction;
using Op = xla::HloOpcode;

// Keeps the search linear in the module. Past it, a shield goes in anyway.
constexpr size_t kMostVisits = 500;

// Follows an operand back, past all that only moves its elements.
class Origins {
 public:
  explicit Origins(const HloInstruction& user) : user_(user) {}

  bool HasHiddenInverse() { return Visit(user_.operand(0), {}, false); }

 private:
  bool IsInverse(const HloInstruction* x) const {
    if (user_.opcode() == Op::kLog)
      return xla::HloPredicateIsOp<Op::kExp, Op::kPower>(x);
    return x->opcode() == Op::kMultiply && x->operand(0) == x->operand(1);
  }

  // `path` leads into the tuple `x`, from its back. Stock XLA sees through
  // calls and tuples, so those hide nothing.
  bool Visit(const HloInstruction* x, std::vector<int64_t> path, bool hidden) {
    if (!visited_.emplace(x, path, hidden).second) return false;
    if (visited_.size() > kMostVisits) return true;
    switch (x->opcode()) {
      case Op::kGetTupleElement:
        path.push_back(x->tuple_index());
        return Visit(x->operand(0), path, hidden);
      case Op::kTuple:
        return !path.empty() && Visit(x->operand(path.back()),
                                      {path.begin(), path.end() - 1}, hidden);
      case Op::kCall:
        return Visit(x->to_apply()->root_instruction(), path, hidden);
      case Op::kWhile:
        return Visit(x->operand(0), path, true) ||
               Visit(x->while_body()->root_instruction(), path, true);
      case Op::kConditional:
        return absl::c_any_of(x->branch_computations(), [&](auto* branch) {
          return Visit(branch->root_instruction(), path, true);
        });
      case Op::kParameter:
        return absl::c_any_of(
            x->parent()->caller_instructions(), [&](const auto* caller) {
              if (caller->opcode() == Op::kCall) {
                return Visit(caller->operand(x->parameter_number()), path,
                             hidden);
              }
              return caller->opcode() == Op::kWhile &&
                     Visit(caller, path, true);
            });
      case Op::kBroadcast:
      case Op::kConcatenate:
      case Op::kCopy:
      case Op::kDynamicSlice:
      case Op::kDynamicUpdateSlice:
      case Op::kGather:
      case Op::kPad:
      case Op::kReshape:
      case Op::kReverse:
      case Op::kSlice:
      case Op::kTranspose:
        return absl::c_any_of(x->operands(), [&](const auto* operand) {
          return xla::ShapeUtil::SameElementType(operand->shape(),
                                                 x->shape()) &&
                 Visit(operand, path, true);
        });
      default:
        return hidden && IsInverse(x);
    }
  }

  const HloInstruction& user_;
  std::set<std::tuple<const HloInstruction*, std::vector<int64_t>, bool>>
      visited_;
};

}  // namespace

absl::StatusOr<std::vector<HloInstruction*>> ShieldInverses(
    xla::HloModule& module) {
  namespace util = xla::primitive_util;
  std::vector<HloInstruction*> users, shields;
  for (xla::HloComputation* computation : module.MakeNonfusionComputations()) {
    for (HloInstruction* x : computation->instructions()) {
      if (xla::HloPredicateIsOp<Op::kLog, Op::kSqrt>(x) &&
          util::IsFloatingPointType(x->shape().element_type()) &&
          Origins(*x).HasHiddenInverse()) {
        users.push_back(x);
      }
    }
  }
  for (HloInstruction* user : users) {
    // As wide as f32 at least, which XLA computes the narrower types in.
    const bool is_double = user->shape().element_type() == xla::F64;
    shields.push_back(
        user->AddInstruction(HloInstruction::CreateReducePrecision(
            user->operand(0)->shape(), user->mutable_operand(0),
            is_double ? 11 : 8, is_double ? 52 : 23)));
    ABSL_RETURN_IF_ERROR(user->ReplaceOperandWith(0, shields.back()));
  }
  return shields;
}

absl::Status RemoveShields(const std::vector<HloInstruction*>& shields) {
  for (HloInstruction* shield : shields) {
    ABSL_RETURN_IF_ERROR(
        shield->ReplaceAllUsesWith(shield->mutable_operand(0)));
    ABSL_RETURN_IF_ERROR(shield->parent()->RemoveInstruction(shield));
  }
  return absl::OkStatus();
}

}  // namespace xla_ml
