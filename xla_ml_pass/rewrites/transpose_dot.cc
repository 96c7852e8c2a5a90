#include "xla_ml_pass/rewrites/transpose_dot.h"

#include "xla_ml_pass/rewrites/shared/formula.h"
#include "xla_ml_pass/rewrites/shared/products.h"

namespace xla_ml {
namespace {

constexpr int64_t kLeastElements = 4096;

// Whether a side's buffer has the terms of a sum down a column.
bool SumsDown(const Instruction* dot, int side) {
  const xla::DotDimensionNumbers& numbers = dot->dot_dimension_numbers();
  const int64_t axis = side ? numbers.rhs_contracting_dimensions(0)
                            : numbers.lhs_contracting_dimensions(0);
  return (axis == 0) != (dot->operand(side)->opcode() == Op::kTranspose);
}

bool IsOutsideLibrary(const Instruction* x) {
  return DotTerms(x).has_value() && Size(x->operand(0)) >= kLeastElements &&
         DimsOf(x).size() == 2 &&
         absl::c_all_of(x->operands(),
                        [&](const Instruction* side) {
                          return DimsOf(side).size() == 2 &&
                                 xla::ShapeUtil::SameElementType(side->shape(),
                                                                 x->shape());
                        }) &&
         (x->shape().element_type() == xla::F32 ||
          x->shape().element_type() == xla::F64) &&
         SumsDown(x, 0);
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, IsOutsideLibrary))
    sites.push_back({.anchor = x, .region = {x}, .length = 1.0 * *DotTerms(x)});
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* dot = site.anchor;
  const xla::DotDimensionNumbers& numbers = dot->dot_dimension_numbers();
  const bool swaps = SumsDown(dot, 1) * Size(dot->operand(1)) + Size(dot) <
                     Size(dot->operand(0));
  return ReplaceBy(dot, [&](Operands x) {
    const auto summing = [&](int side, int64_t axis) {
      const int64_t own = side ? numbers.rhs_contracting_dimensions(0)
                               : numbers.lhs_contracting_dimensions(0);
      return own == axis ? x[side] : xla::Transpose(x[side], {1, 0});
    };
    const XlaOp left = Barrier(summing(swaps, 1)),
                product = xla::Dot(left, summing(!swaps, 0));
    // One barrier after a dot is dropped, and XLA would then swap it back.
    return swaps ? xla::Transpose(Barrier(Barrier(product)), {1, 0}) : product;
  });
}

}  // namespace

const Rewrite kTransposeDot = {
    .name = "transpose-dot",
    .where = "a dot that sums down the columns of its left side",
    .help = "transpose a dot's smaller side, so that the library takes it",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kDots,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kDot>,
    .needs_simplifying = true,
};

}  // namespace xla_ml
