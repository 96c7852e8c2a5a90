#ifndef XLA_ML_PASS_DRIVER_NEIGHBOURHOOD_H_
#define XLA_ML_PASS_DRIVER_NEIGHBOURHOOD_H_

#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// The instructions of one computation whose kernels a choice at a site could
// change, with operands first.
struct Neighbourhood {
  Instructions members;
  // The arrays among them that the rest of the program reads from a buffer.
  Instructions results;
};

Neighbourhood NeighbourhoodOf(const Site& site, const Weights& weights);

// The innermost; null if `x` is in none.
Instruction* LoopAround(const Instruction* x);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_NEIGHBOURHOOD_H_
