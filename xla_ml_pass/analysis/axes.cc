#include "xla_ml_pass/analysis/axes.h"

#include "xla_ml_pass/module/foreign.h"

namespace xla_ml {

Dims ResultAxes(const Instruction* dot, int side) {
  const xla::DotDimensionNumbers& numbers = dot->dot_dimension_numbers();
  const auto& batch =
      side ? numbers.rhs_batch_dimensions() : numbers.lhs_batch_dimensions();
  const auto& summed = side ? numbers.rhs_contracting_dimensions()
                            : numbers.lhs_contracting_dimensions();
  int64_t next =
      side ? DimsOf(dot->operand(0)).size() - summed.size() : batch.size();
  Dims axes(DimsOf(dot->operand(side)).size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const auto found = absl::c_find(batch, axis);
    axes[axis] = found != batch.end()                  ? found - batch.begin()
                 : absl::c_linear_search(summed, axis) ? kWhole
                                                       : next++;
  }
  return axes;
}

Dims ResultAxes(const Instruction* reduce) {
  Dims axes(DimsOf(reduce->operand(0)).size());
  int64_t next = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    axes[axis] =
        absl::c_linear_search(reduce->dimensions(), axis) ? kWhole : next++;
  }
  return axes;
}

int64_t PlaceOf(absl::Span<const int64_t> axes, int64_t axis) {
  const auto found = absl::c_find(axes, axis);
  return found == axes.end() ? kWhole : found - axes.begin();
}

std::optional<Dims> OperandAxes(const Instruction* x, int64_t axis) {
  switch (x->opcode()) {
    case Op::kBroadcast:
      return Dims{PlaceOf(x->dimensions(), axis)};
    case Op::kTranspose:
      return Dims{x->dimensions(axis)};
    case Op::kReduce:
      return Dims{PlaceOf(ResultAxes(x), axis), kWhole};
    case Op::kDot:
      return Dims{PlaceOf(ResultAxes(x, 0), axis),
                  PlaceOf(ResultAxes(x, 1), axis)};
    case Op::kIota:
      return Dims{};
    case Op::kAddDependency:
      return Dims{axis, kWhole};
    case Op::kReshape:
      for (const auto& [from, to] :
           xla::ShapeUtil::DimensionsUnmodifiedByReshape(x->operand(0)->shape(),
                                                         x->shape())) {
        if (to == axis) return Dims{from};
      }
      return std::nullopt;
    case Op::kSlice:
      if (DimsOf(x)[axis] != DimsOf(x->operand(0))[axis]) return std::nullopt;
      return Dims{axis};
    case Op::kConcatenate:
      if (x->concatenate_dimension() == axis) return std::nullopt;
      return Dims(x->operand_count(), axis);
    default:
      Dims axes;
      for (const Instruction* operand : x->operands()) {
        axes.push_back(DimsOf(operand).empty() ? kWhole : axis);
      }
      return axes;
  }
}

bool CanBlock(const Instruction* x) {
  if (x->opcode() == Op::kDot) return x->operand_count() == 2;
  if (x->opcode() == Op::kReduce) return Combiner(x).has_value();
  return (IsFusible(x) && IsElementwise(x) && x->opcode() != Op::kMap) ||
         (x->shape().IsArray() &&
          xla::HloPredicateIsOp<Op::kAddDependency, Op::kBroadcast,
                                Op::kConcatenate, Op::kIota, Op::kReshape,
                                Op::kSlice, Op::kTranspose>(x));
}

}  // namespace xla_ml
