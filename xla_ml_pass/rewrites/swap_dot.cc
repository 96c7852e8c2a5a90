#include "xla_ml_pass/rewrites/swap_dot.h"

#include "xla_ml_pass/rewrites/shared/products.h"

namespace xla_ml {
namespace {

// The side of a matrix-vector product whose matrix is a transpose.
std::optional<int> TransposedSide(const Instruction* dot) {
  for (int side : {0, 1}) {
    const Instruction* matrix = dot->operand(side);
    if (matrix->opcode() == Op::kTranspose && DimsOf(matrix).size() == 2 &&
        matrix->dimensions(0) == 1 &&
        DimsOf(dot->operand(1 - side)).size() == 1 && DimsOf(dot).size() == 1) {
      return side;
    }
  }
  return std::nullopt;
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Within(*scene.module.entry_computation())) {
    const std::optional<int64_t> terms = DotTerms(x);
    if (!terms.has_value() || !TransposedSide(x).has_value()) continue;
    sites.push_back({.anchor = x,
                     .region = {x, x->mutable_operand(*TransposedSide(x))},
                     .length = 1.0 * *terms});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* dot = site.anchor;
  const int side = *TransposedSide(dot);
  const xla::DotDimensionNumbers& old = dot->dot_dimension_numbers();
  const int64_t summed = 1 - (side == 0 ? old.lhs_contracting_dimensions(0)
                                        : old.rhs_contracting_dimensions(0));
  Instruction* lhs = Barrier(dot->mutable_operand(side)->mutable_operand(0));
  Instruction* rhs = Barrier(dot->mutable_operand(1 - side));
  if (summed == 0) std::swap(lhs, rhs);
  xla::DotDimensionNumbers numbers;
  numbers.add_lhs_contracting_dimensions(summed);
  numbers.add_rhs_contracting_dimensions(0);
  return dot->ReplaceAllUsesWith(MakeDotHlo(lhs, rhs, numbers,
                                            dot->precision_config(),
                                            dot->shape().element_type())
                                     .value());
}

}  // namespace

const Rewrite kSwapDot = {
    .name = "swap-dot",
    .where = "a transposed matrix times a vector",
    .help = "multiply a vector by a matrix, not by its transpose",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kDots,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kDot>,
    .needs_simplifying = true,
};

}  // namespace xla_ml
