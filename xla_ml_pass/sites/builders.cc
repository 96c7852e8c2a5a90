#include "xla_ml_pass/sites/builders.h"

#include "xla/literal_util.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/module/foreign.h"

namespace xla_ml {
namespace {

// Keeps the search for sites linear in the module.
constexpr size_t kLargestCone = 150;

Instructions Starts(Instruction* x, int64_t axis, Instruction* start) {
  Instructions starts(DimsOf(x).size(), Index(x, 0));
  starts[axis] = start;
  return starts;
}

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

Instruction* Add(const Instruction* beside, std::unique_ptr<Instruction> x) {
  return const_cast<xla::HloComputation*>(beside->parent())
      ->AddInstruction(std::move(x));
}

Instruction* Index(const Instruction* beside, int32_t value) {
  return Add(beside, Instruction::CreateConstant(
                         xla::LiteralUtil::CreateR0<int32_t>(value)));
}

Instruction* Reshape(Instruction* x, const Dims& dims) {
  if (DimsOf(x) == dims) return x;
  return Add(x, Instruction::CreateReshape(ShapeLike(x, dims), x));
}

Instruction* Convert(Instruction* x, xla::PrimitiveType type) {
  if (x->shape().element_type() == type) return x;
  return Add(x, Instruction::CreateConvert(
                    xla::ShapeUtil::MakeShape(type, DimsOf(x)), x));
}

Instruction* AsBits(Instruction* x, xla::PrimitiveType type) {
  return Add(x, Instruction::CreateBitcastConvert(
                    xla::ShapeUtil::MakeShape(type, DimsOf(x)), x));
}

Instruction* Filled(const Instruction* like, xla::Literal scalar) {
  return Broadcast(Add(like, Instruction::CreateConstant(std::move(scalar))),
                   DimsOf(like), {});
}

Instruction* Compare(xla::ComparisonDirection direction, Instruction* a,
                     Instruction* b) {
  return Add(
      a, Instruction::CreateCompare(
             xla::ShapeUtil::MakeShape(xla::PRED, DimsOf(a)), a, b, direction));
}

Instruction* Select(Instruction* test, Instruction* a, Instruction* b) {
  return Add(a, Instruction::CreateTernary(ShapeLike(a, DimsOf(a)), Op::kSelect,
                                           test, a, b));
}

Instruction* Broadcast(Instruction* x, const Dims& dims, const Dims& axes) {
  return Add(x, Instruction::CreateBroadcast(ShapeLike(x, dims), x, axes));
}

Instruction* Binary(Op opcode, Instruction* a, Instruction* b) {
  return Add(a,
             Instruction::CreateBinary(ShapeLike(a, DimsOf(a)), opcode, a, b));
}

Instruction* Element(Instruction* tuple, int64_t index) {
  return Add(tuple, Instruction::CreateGetTupleElement(tuple, index));
}

Instruction* Slice(Instruction* x, const Dims& starts, const Dims& limits,
                   const Dims& strides) {
  Dims dims;
  for (size_t i = 0; i < starts.size(); ++i) {
    dims.push_back((limits[i] - starts[i] + strides[i] - 1) / strides[i]);
  }
  return Add(x, Instruction::CreateSlice(ShapeLike(x, dims), x, starts, limits,
                                         strides));
}

Instruction* Pick(Instruction* x, int64_t axis, int64_t index) {
  Dims limits = DimsOf(x), starts(limits.size(), 0);
  starts[axis] = index;
  limits[axis] = index + 1;
  return Reshape(Slice(x, starts, limits, Dims(limits.size(), 1)),
                 Without(limits, axis));
}

Instruction* DynamicSlice(Instruction* x, int64_t axis, Instruction* start,
                          int64_t size) {
  Dims dims = DimsOf(x);
  dims[axis] = size;
  return Add(x, Instruction::CreateDynamicSlice(ShapeLike(x, dims), x,
                                                Starts(x, axis, start), dims));
}

Instruction* Update(Instruction* x, Instruction* update, int64_t axis,
                    Instruction* start) {
  return Add(x, Instruction::CreateDynamicUpdateSlice(x->shape(), x, update,
                                                      Starts(x, axis, start)));
}

Instruction* Sum(Instructions terms) {
  // As a dot's sum starts, for the sign of a zero.
  if (terms.size() > 1) {
    const xla::PrimitiveType type = terms[0]->shape().element_type();
    terms[0] = Binary(Op::kAdd, Filled(terms[0], xla::LiteralUtil::Zero(type)),
                      terms[0]);
  }
  for (size_t i = 0; i + 1 < terms.size(); i += 2) {
    terms.push_back(Binary(Op::kAdd, terms[i], terms[i + 1]));
  }
  return terms.back();
}

Instruction* Barrier(Instruction* x) {
  return Add(x, Instruction::CreateAddDependency(
                    x, Add(x, Instruction::CreateToken())));
}

}  // namespace xla_ml
