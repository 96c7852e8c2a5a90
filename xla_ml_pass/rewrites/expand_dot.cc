#include "xla_ml_pass/rewrites/expand_dot.h"

#include "xla_ml_pass/rewrites/shared/products.h"

namespace xla_ml {
namespace {

// Beyond this, generating the code takes too long.
constexpr int64_t kMostTerms = 10;

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Within(*scene.module.entry_computation())) {
    const std::optional<int64_t> terms = DotTerms(x);
    if (terms.has_value() && *terms <= kMostTerms)
      sites.push_back({.anchor = x, .region = {x}, .length = 1.0 * *terms});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* dot = site.anchor;
  return ReplaceProduct(dot, SumOfProducts(dot, dot->mutable_operand(0),
                                           dot->mutable_operand(1)));
}

}  // namespace

const Rewrite kExpandDot = {
    .name = "expand-dot",
    .where = "a dot of up to 10 terms",
    .help = "compute a short dot as a sum of products",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kDots,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kDot>,
    .needs_simplifying = true,
};

}  // namespace xla_ml
