#ifndef XLA_ML_PASS_REWRITES_SHARED_BLOCK_LOOP_H_
#define XLA_ML_PASS_REWRITES_SHARED_BLOCK_LOOP_H_

#include "xla_ml_pass/analysis/axes.h"

namespace xla_ml {

// A value that is needed whole, and is put together from blocks.
struct Exit {
  Instruction* instruction;
  Dims operand_axes;
  int64_t result_axis;  // kWhole if the blocked axis is one that it sums.
};

// An instruction's OperandAxes if it is computed in blocks along that axis, and
// nothing if its blocks are cut from the whole array.
using Follow =
    absl::FunctionRef<std::optional<Dims>(const Instruction*, int64_t axis)>;

// Replaces `exits` by a loop over `rows`, `block` of them at a time. Every
// blocked axis is a multiple of `rows` long, and no exit needs another whole.
absl::Status RunInBlocks(const std::vector<Exit>& exits, int64_t rows,
                         int64_t block, Follow follow);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_BLOCK_LOOP_H_
