// Small questions about instructions, which rewrites, guards and features ask.

#ifndef XLA_ML_PASS_ANALYSIS_INSTRUCTIONS_H_
#define XLA_ML_PASS_ANALYSIS_INSTRUCTIONS_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/analysis/census.h"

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
// The same for a loop's body and condition.
Instructions Inside(const Instruction* loop);

// The computations that Within goes through, from the entry on.
std::vector<const xla::HloComputation*> Bodies(xla::HloModule& module);

// It starts from a tuple, and has no side effect.
bool IsPlainLoop(const Instruction* x);

// XLA would run it with a library, or with far slower loops in a kernel.
bool IsMatrixDot(const Instruction* x);

// It is an element of a tuple parameter: any one, or the one at `index`.
bool IsStateElement(const Instruction* x);
bool IsStateElement(const Instruction* x, int64_t index);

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

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_INSTRUCTIONS_H_
