#ifndef XLA_ML_PASS_REWRITES_SHARED_LABELLED_PRODUCT_H_
#define XLA_ML_PASS_REWRITES_SHARED_LABELLED_PRODUCT_H_

#include "xla_ml_pass/rewrites/shared/formula.h"

namespace xla_ml {

// A dot or an outer product as an einsum. The result's axes are labelled by
// their numbers.
struct Product {
  // Of floats that XLA computes in, or complex numbers.
  static std::optional<Product> Of(Instruction* x);

  // The same for many trips at once, beside `origin`. A side that `is_stacked`
  // has the trips along a new first axis, and so has the result unless both do:
  // then they are summed.
  Instruction* OverTrips(const Instruction* origin, const Instructions& arrays,
                         std::array<bool, 2> is_stacked) const;

  Instruction* result;
  Instructions sides;
  std::array<Dims, 2> labels;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_LABELLED_PRODUCT_H_
