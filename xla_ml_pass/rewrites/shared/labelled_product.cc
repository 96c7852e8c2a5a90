#include "xla_ml_pass/rewrites/shared/labelled_product.h"

#include "xla/hlo/builder/lib/matrix.h"
#include "xla/permutation_util.h"
#include "xla_ml_pass/analysis/axes.h"
#include "xla_ml_pass/analysis/exact_simplifier.h"
#include "xla_ml_pass/rewrites/shared/products.h"

namespace xla_ml {
namespace {

// Beyond any rank.
constexpr int64_t kTripLabel = 1000, kFirstSumLabel = 2000;

// Makes one first axis of all that are summed. Of several, XLA would make a
// last one, and so transpose the whole array.
XlaOp MergeSummed(XlaOp x, Dims& labels) {
  Dims order(labels.size());
  absl::c_iota(order, 0);
  const auto kept = absl::c_stable_partition(
      order, [&](int64_t axis) { return labels[axis] >= kTripLabel; });
  std::sort(order.begin(), kept,
            [&](int64_t a, int64_t b) { return labels[a] < labels[b]; });
  const int64_t summed = kept - order.begin();
  x = xla::Transpose(x, order);
  labels = xla::Permute(labels, order);
  labels.erase(labels.begin() + 1, labels.begin() + summed);
  Dims merged(summed);
  absl::c_iota(merged, 0);
  return xla::Collapse(x, merged);
}

}  // namespace

std::optional<Product> Product::Of(Instruction* x) {
  if (x->operand_count() != 2 || Size(x) == 0 || !IsInexact(x) ||
      IsNarrowFloat(x))
    return std::nullopt;
  Product product{x, {x->mutable_operand(0), x->mutable_operand(1)}, {}};
  for (int side : {0, 1}) {
    Instruction* operand = product.sides[side];
    Dims& labels = product.labels[side];
    if (!xla::ShapeUtil::SameElementType(operand->shape(), x->shape()))
      return std::nullopt;
    if (x->opcode() == Op::kMultiply && operand->opcode() == Op::kBroadcast) {
      product.sides[side] = operand->mutable_operand(0);
      labels.assign(operand->dimensions().begin(), operand->dimensions().end());
    } else if (x->opcode() == Op::kDot && IsPlainProduct(x)) {
      const xla::DotDimensionNumbers& numbers = x->dot_dimension_numbers();
      labels = ResultAxes(x, side);
      int64_t label = kFirstSumLabel;
      for (int64_t axis : side ? numbers.rhs_contracting_dimensions()
                               : numbers.lhs_contracting_dimensions())
        labels[axis] = label++;
    } else {
      return std::nullopt;
    }
  }
  for (size_t axis = 0; axis < DimsOf(x).size(); ++axis) {
    if (PlaceOf(product.labels[0], axis) == kWhole &&
        PlaceOf(product.labels[1], axis) == kWhole)
      return std::nullopt;
  }
  return product;
}

Instruction* Product::OverTrips(const Instruction* origin,
                                const Instructions& arrays,
                                std::array<bool, 2> is_stacked) const {
  std::array<Dims, 2> given = labels;
  Dims wanted(DimsOf(result).size());
  absl::c_iota(wanted, 0);
  for (int side : {0, 1}) {
    if (is_stacked[side]) given[side].insert(given[side].begin(), kTripLabel);
  }
  if (is_stacked[0] != is_stacked[1]) wanted.insert(wanted.begin(), kTripLabel);
  // With the stacked side on the left, the result needs no transpose.
  const int left = is_stacked[0] ? 0 : 1;
  return Apply(origin, arrays, [&](Operands sides) {
    std::array<XlaOp, 2> x = {sides[0], sides[1]};
    for (int side = 0; side < 2 && is_stacked[0] && is_stacked[1]; ++side)
      x[side] = MergeSummed(x[side], given[side]);
    return xla::Einsum(x[left], given[left], x[1 - left], given[1 - left],
                       wanted);
  });
}

}  // namespace xla_ml
