#ifndef XLA_ML_PASS_REWRITES_VECTORIZE_IN_RANGE_H_
#define XLA_ML_PASS_REWRITES_VECTORIZE_IN_RANGE_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// As `vectorize`, with a shorter formula that holds under 2^26. The program
// checks the whole array as it runs, and calls the C library if it cannot rule
// out a larger element, an infinity or a NaN.
//
//   y = sine(x)
//   =>
//   y = conditional(max(abs(x)) < 2^26, polynomial(x), sine(x))
//
// It has sin, cos and the remainder of f32 and f64, tan of f32, and exp of c64
// and c128.
extern const Rewrite kVectorizeInRange;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_VECTORIZE_IN_RANGE_H_
