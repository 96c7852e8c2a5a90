// The products in a loop that do not depend on its recurrence.

#ifndef XLA_ML_PASS_REWRITES_SHARED_MOVABLE_PRODUCTS_H_
#define XLA_ML_PASS_REWRITES_SHARED_MOVABLE_PRODUCTS_H_

#include "xla_ml_pass/rewrites/shared/labelled_product.h"
#include "xla_ml_pass/rewrites/shared/open_loop.h"

namespace xla_ml {

// An element of the state to which each trip only adds.
struct RunningTotal {
  int64_t index;
  Instructions products, others;
};

// An array of which each trip writes one row, a product with an invariant.
struct RowOutput {
  Instruction* update;
  Product product;
  int varying;
};

struct MovableProducts {
  // Of a row of an invariant, which is on the side beside each, and an
  // invariant.
  std::vector<std::pair<Product, int>> inputs;
  std::vector<RunningTotal> totals;
  std::vector<RowOutput> outputs;
  Instructions transposing;
  Instructions all;
};

MovableProducts FindMovableProducts(OpenLoop loop, int64_t trips);

// What `x` is made of by reshapes and transposes alone.
Instruction* PastMoves(Instruction* x);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_MOVABLE_PRODUCTS_H_
