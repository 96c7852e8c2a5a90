// LAPACK's routines for small real matrices, as arithmetic. Each takes and
// gives what jaxlib's call does, with any leading axes as a batch. Inside, the
// batch is the last axis, so that XLA vectorises along it.

#ifndef XLA_ML_PASS_REWRITES_SHARED_SMALL_MATRICES_H_
#define XLA_ML_PASS_REWRITES_SHARED_SMALL_MATRICES_H_

#include "xla_ml_pass/rewrites/shared/formula.h"

namespace xla_ml {

// potrf: the factor, and from 1 on the first column that is not positive.
XlaOp CholeskyFactor(XlaOp a, bool is_lower);

struct Triangle {
  bool is_on_left, is_lower, is_transposed, has_unit_diagonal;
};
// trsm.
XlaOp SolveTriangular(XlaOp a, XlaOp b, Triangle triangle);

// getrf: both factors, the pivots from 1 on, and the first that is zero.
XlaOp LuFactors(XlaOp a);

// geqrf: R above the reflectors, and their scales.
XlaOp QrFactors(XlaOp a);

// orgqr: the first columns of Q, from those.
XlaOp ProductOfReflectors(XlaOp reflectors, XlaOp scales);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_SMALL_MATRICES_H_
