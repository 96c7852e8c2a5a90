// Functions that XLA calls one element at a time, as arithmetic without
// branches. Each is within 1.5 units in the last place, whether or not its
// multiplies and adds are fused.

#ifndef XLA_ML_PASS_REWRITES_SHARED_FUNCTIONS_H_
#define XLA_ML_PASS_REWRITES_SHARED_FUNCTIONS_H_

#include "xla_ml_pass/rewrites/shared/formula.h"

namespace xla_ml {

// Whether a function may be replaced: the user asked for no accuracy of their
// own, and for no fast math, which would reorder these formulas.
bool IsReplaceable(const Instruction* x);

// Whether fusion would compute each of its elements once. XLA takes arithmetic
// for cheap, and repeats it for each reader.
bool IsReadOnce(const Instruction* x);

// Under this, an argument is near.
inline constexpr double kNear = 1 << 26;
enum class Reach { kNear, kAny };

// Of f32 anywhere, and of f64 that is near.
XlaOp Sine(XlaOp x, Reach reach);
XlaOp Cosine(XlaOp x, Reach reach);
// The same for c64 and c128, by the imaginary part.
XlaOp ComplexExponential(XlaOp z, Reach reach);

// Of f32.
XlaOp Tangent(XlaOp x, Reach reach);
XlaOp ArcTangent(XlaOp y, XlaOp x);

// Of f64.
XlaOp Logarithm(XlaOp x);
XlaOp LogarithmOfOnePlus(XlaOp x);

// Of f32 or f64 whose quotient is near. It is exact.
XlaOp Remainder(XlaOp x, XlaOp y);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_FUNCTIONS_H_
