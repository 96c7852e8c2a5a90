#include "xla_ml_pass/guards/library.h"

#include "absl/status/status_macros.h"
#include "xla/backends/cpu/ynn_support.h"
#include "xla/service/call_inliner.h"
#include "xla_ml_pass/analysis/exact_simplifier.h"
#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/guards/folds.h"
#include "xla_ml_pass/rewrites/shared/disguise.h"

namespace xla_ml {
namespace {

constexpr auto kIsReduction =
    xla::HloPredicateIsOp<Op::kReduce, Op::kReduceWindow>;
constexpr auto kIsMaxOrMin = xla::HloPredicateIsOp<Op::kMaximum, Op::kMinimum>;

constexpr char kFrozen[] = "xla_ml.frozen";

bool RoundsToBf16(const Instruction* x) {
  return x->opcode() == Op::kConvert && x->shape().element_type() == xla::BF16;
}

// The library negates by subtracting from 0, which makes no -0.
bool MayLoseZerosSign(const Instruction* x) {
  const auto ignores_it = [](const Instruction* user) {
    return user->opcode() == Op::kExp ||
           (user->opcode() == Op::kSubtract && IsAll(user->operand(0), 0));
  };
  return x->opcode() == Op::kNegate &&
         (x->IsRoot() || !absl::c_all_of(x->users(), ignores_it));
}

bool CanJoin(const Instruction* x) {
  if (xla::HloPredicateIsOp<Op::kBroadcast, Op::kPad, Op::kReshape,
                            Op::kTranspose>(x)) {
    return true;
  }
  if (x->opcode() == Op::kDot)
    return xla::cpu::IsDotSupportedByYnn(x).value_or(false);
  return GoesToLibrary(x) || (x->IsElementwise() && !x->IsConstant() &&
                              xla::cpu::IsInstructionPreferredByYnn(x) &&
                              xla::cpu::IsElementwiseOpSupportedByYnn(x));
}

std::vector<Instructions> RoundingCalls(xla::HloModule& module) {
  if (!AnyInstruction(module, RoundsToBf16)) return {};
  const auto taken = InLibrary(module);
  const Instructions order =
      Matching(module, [&](const Instruction* x) { return taken.contains(x); });
  // Each call's instructions, from its result back.
  std::vector<Instructions> calls;
  absl::flat_hash_map<const Instruction*, size_t> call_of;
  for (auto x = order.rbegin(); x != order.rend(); ++x) {
    const auto& users = (*x)->users();
    const bool is_inner = !(*x)->IsRoot() && !users.empty() &&
                          absl::c_all_of(users, [&](const Instruction* user) {
                            return call_of.contains(user) &&
                                   call_of.at(user) == call_of.at(users[0]);
                          });
    const size_t call = is_inner ? call_of[users[0]] : calls.size();
    if (!is_inner) calls.emplace_back();
    calls[call_of[*x] = call].push_back(*x);
  }
  const auto is_plain = [](const Instructions& members) {
    return std::none_of(members.begin() + 1, members.end(), RoundsToBf16);
  };
  calls.erase(std::remove_if(calls.begin(), calls.end(), is_plain),
              calls.end());
  return calls;
}

}  // namespace

bool IsExtremum(const Instruction* x) {
  return xla::ShapeUtil::ElementIsFloating(x->shape()) &&
         kIsMaxOrMin(kIsReduction(x) ? x->to_apply()->root_instruction() : x);
}

bool DiffersInLibrary(const Instruction* x) {
  const xla::PrimitiveType type = x->shape().element_type();
  if (type == xla::S8 || type == xla::U8) {
    return xla::HloPredicateIsOp<Op::kAbs, Op::kAdd, Op::kConvert, Op::kDivide,
                                 Op::kMultiply, Op::kNegate, Op::kPower,
                                 Op::kSign, Op::kSubtract>(x);
  }
  return IsExtremum(x) || RoundsToBf16(x) ||
         (xla::ShapeUtil::ElementIsFloating(x->shape()) &&
          (MayLoseZerosSign(x) ||
           absl::c_linear_search(kLibraryFunctions, x->opcode())));
}

absl::flat_hash_set<const Instruction*> InLibrary(xla::HloModule& module) {
  absl::flat_hash_set<const Instruction*> taken;
  if (!UsesLibraryForReductions(module)) return taken;
  const Instructions reductions = Matching(module, GoesToLibrary);
  std::vector<const Instruction*> open(reductions.begin(), reductions.end());
  taken.insert(open.begin(), open.end());
  const auto is_taken = [&](const Instruction* x) { return taken.contains(x); };
  const auto join = [&](const Instruction* x) {
    if (CanJoin(x) && taken.insert(x).second) open.push_back(x);
  };
  // A call has one result, and takes in only what nothing else reads.
  while (!open.empty()) {
    const Instruction* x = open.back();
    open.pop_back();
    for (const Instruction* operand : x->operands()) {
      if (absl::c_all_of(operand->users(), is_taken)) join(operand);
    }
    if (x->user_count() == 1) join(x->users()[0]);
  }
  return taken;
}

absl::Status KeepOutOfLibrary(Instruction* x) {
  if (kIsReduction(x)) {
    KeepFromLibrary(x);
    return absl::OkStatus();
  }
  // A call grows in both directions.
  for (int64_t i = 0; i < x->operand_count(); ++i) {
    ABSL_RETURN_IF_ERROR(
        x->ReplaceOperandWith(i, Hidden(x->mutable_operand(i))));
  }
  return x->ReplaceAllUsesWith(Hidden(x));
}

bool HasRoundingCall(xla::HloModule& module) {
  return !RoundingCalls(module).empty();
}

absl::Status FreezeRoundingCalls(xla::HloModule& module) {
  for (Instructions& members : RoundingCalls(module)) {
    absl::c_reverse(members);
    xla::HloComputation* parent = members[0]->parent();
    Instruction* call =
        module.OutlineExpressionFromComputation(members, "frozen", parent);
    ABSL_RETURN_IF_ERROR(parent->ReplaceWithNewInstruction(
        call, Instruction::CreateCustomCall(call->shape(), call->operands(),
                                            call->to_apply(), kFrozen)));
  }
  return absl::OkStatus();
}

absl::Status ThawRoundingCalls(xla::HloModule& module) {
  const Instructions frozen = Matching(
      module, [](const Instruction* x) { return x->IsCustomCall(kFrozen); });
  for (Instruction* x : frozen) {
    Instruction* call = Add(
        x, Instruction::CreateCall(x->shape(), x->operands(), x->to_apply()));
    ABSL_RETURN_IF_ERROR(x->ReplaceAllUsesWith(call));
    ABSL_RETURN_IF_ERROR(x->parent()->RemoveInstruction(x));
    ABSL_RETURN_IF_ERROR(xla::CallInliner::Inline(call).status());
  }
  return frozen.empty() ? absl::OkStatus() : module.RemoveUnusedComputations();
}

}  // namespace xla_ml
