// Dots and convolutions as plain arithmetic.

#ifndef XLA_ML_PASS_REWRITES_SHARED_PRODUCTS_H_
#define XLA_ML_PASS_REWRITES_SHARED_PRODUCTS_H_

#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {

// XLA multiplies narrow floats in f32 too.
inline xla::PrimitiveType WorkingType(const Instruction* product) {
  return IsNarrowFloat(product) ? xla::F32 : product->shape().element_type();
}

// Whether a dot or a convolution can be computed in that type.
bool IsPlainProduct(const Instruction* x);

// The length of a dot's sums, if it can be written as a sum of products.
std::optional<int64_t> DotTerms(const Instruction* x);

// That sum, of `lhs` and `rhs` in place of the dot's operands. Narrow floats
// give one in f32.
Instruction* SumOfProducts(Instruction* dot, Instruction* lhs,
                           Instruction* rhs);

// Gives the users of a dot or a convolution such a sum instead.
absl::Status ReplaceProduct(Instruction* product, Instruction* sum);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_PRODUCTS_H_
