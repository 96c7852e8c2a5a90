#include "xla_ml_pass/analysis/instructions.h"

#include "xla_ml_pass/module/foreign.h"

namespace xla_ml {
namespace {

// Keeps the search for sites linear in the module.
constexpr size_t kLargestCone = 150;

}  // namespace

Dims DimsOf(const Instruction* x) {
  if (!x->shape().IsArray()) return {};
  return {x->shape().dimensions().begin(), x->shape().dimensions().end()};
}

int64_t Size(const Instruction* x) {
  return x->shape().IsArray() ? xla::ShapeUtil::ElementsIn(x->shape()) : 0;
}

Dims Without(Dims dims, int64_t axis) {
  dims.erase(dims.begin() + axis);
  return dims;
}

xla::Shape ShapeLike(const Instruction* x, const Dims& dims) {
  return xla::ShapeUtil::MakeShape(x->shape().element_type(), dims);
}

Instruction* Largest(const Instructions& arrays) {
  return *absl::c_max_element(
      arrays, [](auto* a, auto* b) { return Size(a) < Size(b); });
}

bool AnyInstruction(const xla::HloModule& module, Test test) {
  return absl::c_any_of(module.computations(), [&](const auto* computation) {
    return absl::c_any_of(computation->instructions(), test);
  });
}

Instructions Within(const xla::HloComputation& computation) {
  Instructions all = computation.MakeInstructionPostOrder();
  absl::flat_hash_set<const xla::HloComputation*> seen;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!xla::HloPredicateIsOp<Op::kWhile, Op::kConditional, Op::kCall>(all[i]))
      continue;
    for (const xla::HloComputation* callee : all[i]->called_computations()) {
      if (!seen.insert(callee).second) continue;
      const Instructions inner = callee->MakeInstructionPostOrder();
      all.insert(all.end(), inner.begin(), inner.end());
    }
  }
  return all;
}

Instructions Matching(xla::HloModule& module, Test test) {
  Instructions found;
  absl::c_copy_if(Within(*module.entry_computation()),
                  std::back_inserter(found), test);
  return found;
}

Instructions Inside(const Instruction* loop) {
  Instructions inside = Within(*loop->while_body());
  absl::c_copy(Within(*loop->while_condition()), std::back_inserter(inside));
  return inside;
}

std::vector<const xla::HloComputation*> Bodies(xla::HloModule& module) {
  std::vector<const xla::HloComputation*> bodies;
  for (const Instruction* x : Within(*module.entry_computation())) {
    if (x->IsRoot()) bodies.push_back(x->parent());
  }
  return bodies;
}

bool IsPlainLoop(const Instruction* x) {
  return x->opcode() == Op::kWhile && x->operand(0)->opcode() == Op::kTuple &&
         !x->HasSideEffect();
}

bool IsMatrixDot(const Instruction* x) {
  return x->opcode() == Op::kDot && DimsOf(x).size() > 1;
}

bool IsStateElement(const Instruction* x) {
  return x->opcode() == Op::kGetTupleElement &&
         x->operand(0)->opcode() == Op::kParameter;
}

bool IsStateElement(const Instruction* x, int64_t index) {
  return IsStateElement(x) && x->tuple_index() == index;
}

bool IsResult(const Instruction* x) {
  return x->IsRoot() || absl::c_any_of(x->users(), [](const Instruction* user) {
           return user->IsRoot() && user->opcode() == Op::kTuple;
         });
}

bool IsFusible(const Instruction* x) {
  return x->shape().IsArray() &&
         ((IsElementwise(x) && !x->IsConstant() && !x->HasSideEffect()) ||
          xla::HloPredicateIsOp<Op::kBroadcast, Op::kConcatenate,
                                Op::kDynamicSlice, Op::kGather, Op::kIota,
                                Op::kPad, Op::kReduce, Op::kReshape,
                                Op::kReverse, Op::kSlice, Op::kTranspose>(x));
}

Instructions Cone(Instruction* x) {
  Instructions cone = {x};
  absl::flat_hash_set<const Instruction*> seen = {x};
  for (size_t i = 0; i < cone.size() && cone.size() < kLargestCone; ++i) {
    // What a broadcast spreads is far less work, and is a site of its own.
    if (i > 0 && cone[i]->opcode() == Op::kBroadcast) continue;
    for (Instruction* operand : cone[i]->operands()) {
      if (IsFusible(operand) && seen.insert(operand).second) {
        cone.push_back(operand);
      }
    }
  }
  return cone;
}

std::optional<Op> Combiner(const Instruction* reduce) {
  if (reduce->operand_count() != 2) return std::nullopt;
  const Instruction* root = reduce->to_apply()->root_instruction();
  const Instruction* initial = reduce->operand(1);
  if (root->operand_count() != 2 || root->operand(0) == root->operand(1) ||
      !absl::c_all_of(root->operands(),
                      xla::HloPredicateIsOp<Op::kParameter>)) {
    return std::nullopt;
  }
  const auto starts_at = [&](int8_t value) {
    return initial->IsConstant() && initial->literal().IsAll(value);
  };
  const Op opcode = root->opcode();
  if (xla::HloPredicateIsOp<Op::kMaximum, Op::kMinimum, Op::kAnd, Op::kOr>(
          root) ||
      (opcode == Op::kAdd && starts_at(0)) ||
      (opcode == Op::kMultiply && starts_at(1))) {
    return opcode;
  }
  return std::nullopt;
}

bool CanCombineInSequence(const Instruction* reduce, int64_t terms) {
  const Op opcode = reduce->to_apply()->root_instruction()->opcode();
  if (opcode == Op::kMaximum || opcode == Op::kMinimum) return true;
  const xla::PrimitiveType type = reduce->shape().element_type();
  return !IsNarrowFloat(reduce) && (terms <= kLongestF32Sequence ||
                                    (type != xla::F32 && type != xla::C64));
}

}  // namespace xla_ml
