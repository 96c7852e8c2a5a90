// What the rewrites share. Each builder adds to the computation of its first
// argument.

#ifndef XLA_ML_PASS_SITES_BUILDERS_H_
#define XLA_ML_PASS_SITES_BUILDERS_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/actions/census.h"

namespace xla_ml {

using Instruction = xla::HloInstruction;
using Instructions = std::vector<Instruction*>;
using Op = xla::HloOpcode;
using Dims = std::vector<int64_t>;
using Test = absl::FunctionRef<bool(const Instruction*)>;

// The error of a sum in sequence grows with its length; a tree's does not.
inline constexpr int64_t kLongestF32Sequence = 8192;
// XLA runs a kernel on fewer elements than this on one thread.
inline constexpr int64_t kParallelElements = 32 << 10;

// A tuple has no dimensions and a size of 0.
Dims DimsOf(const Instruction* x);
int64_t Size(const Instruction* x);
Dims Without(Dims dims, int64_t axis);
xla::Shape ShapeLike(const Instruction* x, const Dims& dims);

Instruction* Largest(const Instructions& arrays);

bool AnyInstruction(const xla::HloModule& module, Test test);

// What runs as part of `computation`, through its loops, branches and calls,
// but not the scalar functions of reductions. Operands and callers come first.
Instructions Within(const xla::HloComputation& computation);
Instructions Matching(xla::HloModule& module, Test test);

// Its computation returns it, so it is no temporary there.
bool IsResult(const Instruction* x);

// XLA can compute it inside the kernel of a user.
bool IsFusible(const Instruction* x);

// `x`, and the fusible instructions that lead up to it, nearest first.
Instructions Cone(Instruction* x);

// The operation that a reduce or a reduce-window applies, if it is a plain one
// whose initial value may be used any number of times.
std::optional<Op> Combiner(const Instruction* reduce);

// Whether `terms` of them can be combined in sequence, and round no worse.
bool CanCombineInSequence(const Instruction* reduce, int64_t terms);

Instruction* Add(const Instruction* beside, std::unique_ptr<Instruction> x);
Instruction* Index(const Instruction* beside, int32_t value);
Instruction* Reshape(Instruction* x, const Dims& dims);
Instruction* Convert(Instruction* x, xla::PrimitiveType type);
Instruction* AsBits(Instruction* x, xla::PrimitiveType type);
// An array of `like`'s dimensions, with `scalar` everywhere.
Instruction* Filled(const Instruction* like, xla::Literal scalar);
Instruction* Compare(xla::ComparisonDirection direction, Instruction* a,
                     Instruction* b);
Instruction* Select(Instruction* test, Instruction* a, Instruction* b);
Instruction* Broadcast(Instruction* x, const Dims& dims, const Dims& axes);
Instruction* Binary(Op opcode, Instruction* a, Instruction* b);
Instruction* Element(Instruction* tuple, int64_t index);
Instruction* Slice(Instruction* x, const Dims& starts, const Dims& limits,
                   const Dims& strides);
// x[..., index, ...], without that axis.
Instruction* Pick(Instruction* x, int64_t axis, int64_t index);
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

#endif  // XLA_ML_PASS_SITES_BUILDERS_H_
