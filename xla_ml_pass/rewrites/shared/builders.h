// What XLA's hlo_creation_utils.h lacks. Each adds to the computation of its
// first argument.
//
// A builder may call value() on what XLA's own return: the walk reports an
// error from that as the rewrite's failure.

#ifndef XLA_ML_PASS_REWRITES_SHARED_BUILDERS_H_
#define XLA_ML_PASS_REWRITES_SHARED_BUILDERS_H_

#include "xla/service/hlo_creation_utils.h"
#include "xla_ml_pass/analysis/instructions.h"

namespace xla_ml {

Instruction* Add(const Instruction* beside, std::unique_ptr<Instruction> x);

// `x` itself, if it has those dimensions.
Instruction* Reshape(Instruction* x, const Dims& dims);

// XLA's own builder would give the result a layout that moves nothing.
Instruction* Transpose(Instruction* x, const Dims& order);

// An array of `like`'s dimensions, with `scalar` everywhere.
Instruction* Filled(const Instruction* like, xla::Literal scalar);

// x[..., index, ...], without that axis.
Instruction* Pick(Instruction* x, int64_t axis, int64_t index);

// Reads or writes a stretch of one axis, and all of the others.
Instruction* DynamicSlice(Instruction* x, int64_t axis, Instruction* start,
                          int64_t size);
Instruction* Update(Instruction* x, Instruction* update, int64_t axis,
                    Instruction* start);

// Adds in pairs, which rounds less and does not wait on one chain.
Instruction* Sum(Instructions terms);

// `x`, in a buffer of its own. XLA drops an optimization barrier before it
// fuses, but keeps an add-dependency, which costs nothing to run.
Instruction* Barrier(Instruction* x);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_BUILDERS_H_
