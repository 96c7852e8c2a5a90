#include "xla_ml_pass/rules/value_ranges.h"

#include "xla_ml_pass/rules/operation.h"

namespace xla_ml {
namespace {

// A loop's state that still grows after so many trips could be anything.
constexpr int kMostTrips = 8;
// How far a select's condition is followed into its branches.
constexpr int kGivenDepth = 2;
// And into conjunctions, which may share their parts.
constexpr int kConditionDepth = 4;

xla::PrimitiveType TypeOf(const Instruction* x) {
  return x->shape().element_type();
}

// Calls `note(a, b, gap)` for each a + gap <= b that follows, among integers.
template <typename Note>
void ForEachOrder(Instruction* condition, bool holds, Note note,
                  int depth = kConditionDepth) {
  const std::optional<Operation> op = OperationOf(condition, false);
  if (!op.has_value() || depth == 0) return;
  if (op->name == (holds ? "and" : "or") || op->name == "not") {
    for (Instruction* part : op->operands)
      ForEachOrder(part, holds != (op->name == "not"), note, depth - 1);
  } else if ((op->name == "lt" || op->name == "le") &&
             op->operands[0]->shape().AreAllLeavesIntegers()) {
    note(op->operands[!holds], op->operands[holds],
         holds == (op->name == "lt"));
  }
}

// Where nothing is left, the value is never used.
void Narrow(Interval& x, Number low, Number high) {
  const Interval both{std::max(x.low, low), std::min(x.high, high)};
  if (both.low <= both.high) x = both;
}

}  // namespace

ValueRanges::Value ValueRanges::Value::Any(const xla::Shape& shape) {
  Value any{Interval::Of(shape.element_type())};
  if (shape.IsTuple())
    absl::c_transform(shape.tuple_shapes(), std::back_inserter(any.parts), Any);
  return any;
}

bool ValueRanges::Value::Include(const Value& other) {
  bool grew = parts.empty() && !bounds.Contains(other.bounds);
  bounds = bounds.Hull(other.bounds);
  for (size_t i = 0; i < parts.size(); ++i)
    grew |= parts[i].Include(other.parts[i]);
  return grew;
}

void ValueRanges::Value::Widen(const Value& next, const xla::Shape& shape) {
  const Interval all = Interval::Of(shape.element_type());
  // An index is 0 or more, or -1 for none.
  if (next.bounds.low < bounds.low)
    bounds.low = next.bounds.low >= -1 ? -(next.bounds.low < 0) : all.low;
  if (next.bounds.high > bounds.high) bounds.high = all.high;
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i].Widen(next.parts[i], shape.tuple_shapes(i));
}

ValueRanges::ValueRanges(xla::HloModule& module) {
  Run(*module.entry_computation(), {});
}

Interval ValueRanges::operator[](const Instruction* x) const {
  const auto found = values_.find(x);
  return found == values_.end() ? Interval::Of(TypeOf(x))
                                : found->second.bounds;
}

void ValueRanges::Add(Instruction* x) {
  Value value = Evaluate(x);
  values_[x] = std::move(value);
}

const ValueRanges::Value& ValueRanges::Run(
    const xla::HloComputation& computation, std::vector<Value> arguments) {
  // What is kept has to hold for every caller.
  const bool is_known = computation.caller_instructions().size() == 1;
  for (Instruction* x : computation.MakeInstructionPostOrder()) {
    if (x->opcode() == Op::kParameter) {
      values_[x] = is_known ? std::move(arguments[x->parameter_number()])
                            : Value::Any(x->shape());
    } else if (!x->IsConstant() || !values_.contains(x)) {
      Add(x);
    }
  }
  return values_[computation.root_instruction()];
}

ValueRanges::Value ValueRanges::Evaluate(Instruction* x) {
  const auto operand = [&](int64_t i) -> const Value& {
    return values_.at(x->operand(i));
  };
  const auto all_operands = [&] {
    std::vector<Value> all;
    for (int64_t i = 0; i < x->operand_count(); ++i) all.push_back(operand(i));
    return all;
  };
  switch (x->opcode()) {
    case Op::kConstant:
      return x->shape().IsArray() ? Value{BoundsOf(x->literal())}
                                  : Value::Any(x->shape());
    case Op::kIota:
      if (const auto iota = OperationOf(x, /*along_axis=*/true))
        return {Converted({0, iota->sizes[0] - 1.L}, xla::S64, TypeOf(x))};
      break;
    case Op::kBroadcast:
    case Op::kCopy:
    case Op::kDynamicSlice:
    case Op::kGather:
    case Op::kReshape:
    case Op::kReverse:
    case Op::kSlice:
    case Op::kTranspose:
      return operand(0);
    case Op::kDynamicUpdateSlice:
    case Op::kPad:
      return {operand(0).bounds.Hull(operand(1).bounds)};
    case Op::kConcatenate: {
      Value all = operand(0);
      for (const Value& part : all_operands()) all.Include(part);
      return all;
    }
    case Op::kSort:
      if (x->shape().IsArray()) return operand(0);
      [[fallthrough]];
    case Op::kTuple:
      return {.parts = all_operands()};
    case Op::kGetTupleElement:
      return operand(0).parts[x->tuple_index()];
    case Op::kCall:
      return Run(*x->to_apply(), all_operands());
    case Op::kConditional: {
      Value any = Run(*x->branch_computation(0), {operand(1)});
      for (int i = 1; i < x->branch_count(); ++i)
        any.Include(Run(*x->branch_computation(i), {operand(i + 1)}));
      return any;
    }
    case Op::kWhile:
      return OfLoop(x);
    case Op::kReduce:
    case Op::kReduceWindow:
    case Op::kScatter:
      return OfCombination(x);
    default:
      if (x->shape().IsArray()) return {OfElementwise(x)};
  }
  return Value::Any(x->shape());
}

Interval ValueRanges::OfElementwise(Instruction* x) const {
  const std::optional<Operation> op = OperationOf(x, false);
  if (!op.has_value()) return Interval::Of(TypeOf(x));
  const Instructions& in = op->operands;
  if (op->name == "to")
    return Converted((*this)[in[0]], TypeOf(in[0]), TypeOf(x));
  std::vector<Interval> operands;
  for (const Instruction* operand : in) operands.push_back((*this)[operand]);
  if (op->name == "select" && x->shape().AreAllLeavesIntegers()) {
    for (int side : {1, 2})
      operands[side] = Given(in[side], in[0], side == 1, kGivenDepth);
  }
  return Bound(op->name, TypeOf(x), operands);
}

// Of the elements of `x` where `condition` is as `holds` says.
Interval ValueRanges::Given(Instruction* x, Instruction* condition, bool holds,
                            int depth) const {
  Interval bounds = (*this)[x];
  if (depth > 0 && OperationOf(x, false).has_value() &&
      xla::HloPredicateIsOp<Op::kAdd, Op::kSubtract, Op::kNegate>(x)) {
    std::vector<Interval> operands;
    for (Instruction* operand : x->operands())
      operands.push_back(Given(operand, condition, holds, depth - 1));
    const Interval found =
        Bound(xla::HloOpcodeString(x->opcode()), TypeOf(x), operands);
    Narrow(bounds, found.low, found.high);
  }
  ForEachOrder(condition, holds, [&](auto* a, auto* b, int gap) {
    if (a == x) Narrow(bounds, -INFINITY, (*this)[b].high - gap);
    if (b == x) Narrow(bounds, (*this)[a].low + gap, INFINITY);
  });
  return bounds;
}

// It goes on from what it found under narrower states of the loops around it,
// so that a nest of loops does not take exponential time.
ValueRanges::Value ValueRanges::OfLoop(const Instruction* loop) {
  Value state = values_.at(loop->operand(0));
  if (values_.contains(loop)) state.Include(values_[loop]);
  for (int trip = 0;; ++trip) {
    if (trip == kMostTrips) state = Value::Any(loop->shape());
    Run(*loop->while_condition(), {state});
    Value entering = state;
    ForEachOrder(loop->while_condition()->root_instruction(), true,
                 [&](auto* a, auto* b, int gap) {
                   if (IsStateElement(a)) {
                     Narrow(entering.parts[a->tuple_index()].bounds, -INFINITY,
                            (*this)[b].high - gap);
                   }
                   if (IsStateElement(b)) {
                     Narrow(entering.parts[b->tuple_index()].bounds,
                            (*this)[a].low + gap, INFINITY);
                   }
                 });
    const Value next = Run(*loop->while_body(), {std::move(entering)});
    Value wider = state;
    if (trip > 0) wider.Widen(next, loop->shape());
    wider.Include(next);
    if (!state.Include(wider)) return state;
  }
}

// Each result is among the terms, if the function only chooses between them.
ValueRanges::Value ValueRanges::OfCombination(const Instruction* x) {
  const bool scatters = x->opcode() == Op::kScatter;
  const int64_t count = x->operand_count() / 2;
  const Value any = Value::Any(x->shape());
  std::vector<Value> terms;
  for (int64_t i = 0; i < count; ++i) {
    // XLA's library has its own ideas of floats.
    if (Interval::Of(TypeOf(x->operand(i))).may_be_nan) {
      terms.push_back(Value::Any(x->operand(i)->shape()));
      continue;
    }
    terms.push_back(values_.at(x->operand(i)));
    terms.back().Include(values_.at(x->operand(count + scatters + i)));
  }
  if (count == 1 && !scatters && x->shape().AreAllLeavesIntegers() &&
      Combiner(x) == Op::kAdd) {
    return {Bound("multiply", TypeOf(x),
                  {terms[0].bounds, {0, Number(Size(x->operand(0)))}})};
  }
  const Value result = count == 1 ? terms[0] : Value{.parts = terms};
  std::vector<Value> both = terms;
  absl::c_copy(terms, std::back_inserter(both));
  return Value(result).Include(Run(*x->to_apply(), both)) ? any : result;
}

}  // namespace xla_ml
