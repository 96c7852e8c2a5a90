#ifndef XLA_ML_PASS_SITES_PRODUCTS_H_
#define XLA_ML_PASS_SITES_PRODUCTS_H_

#include "xla_ml_pass/sites/builders.h"

namespace xla_ml {

// The length of a dot's sums, if it can be written as a sum of products.
std::optional<int64_t> DotTerms(const Instruction* x);

// That sum, of `lhs` and `rhs` in place of the dot's operands.
Instruction* SumOfProducts(Instruction* dot, Instruction* lhs,
                           Instruction* rhs);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SITES_PRODUCTS_H_
