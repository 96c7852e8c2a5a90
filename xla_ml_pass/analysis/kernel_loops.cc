#include "xla_ml_pass/analysis/kernel_loops.h"

#include "xla/primitive_util.h"
#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/analysis/work.h"

namespace xla_ml {
namespace {

constexpr double kMostOperationsInKernel = 300e3;

// In one kernel XLA multiplies with plain loops, many times slower than a
// library's on all but small matrices.
bool NeedsLibrary(const Instruction* x) {
  if (!IsMatrixDot(x) && x->opcode() != Op::kConvolution) return false;
  return Operations(*x, KindOf(*x)) > kMostOperationsInKernel;
}

bool IsOneKernelCall(const Instruction* x) {
  return x->opcode() == Op::kCall &&
         x->get_frontend_attribute(kOneKernelAttribute) == "true";
}

}  // namespace

bool SuitsOlderEmitter(Op opcode, xla::PrimitiveType type) {
  namespace types = xla::primitive_util;
  // It rounds to these twice, and makes a NaN of -0 in those that have no -0.
  if (types::IsFloatingPointType(type) && types::BitWidth(type) < 16)
    return false;
  switch (opcode) {
    case Op::kCbrt:  // As a power of a rounded third: up to 60 units off.
      return false;
    case Op::kLog1p:  // These round to f16 at each step.
    case Op::kRsqrt:
    case Op::kPower:  // The simplifier can make an rsqrt of these.
    case Op::kSqrt:
      return type != xla::F16;
    case Op::kTan:
      return type != xla::F16 && !types::IsComplexType(type);
    case Op::kTanh:  // By a formula that cancels.
      return !types::IsComplexType(type);
    default:
      return true;
  }
}

// The others are, or become, calls into XLA's runtime, or would lose precision.
bool FitsInKernel(const Instruction* x) {
  if (!SuitsOlderEmitter(x->opcode(), x->shape().element_type())) return false;
  if (xla::HloPredicateIsOp<Op::kDot, Op::kConvolution, Op::kReduce,
                            Op::kReduceWindow>(x)) {
    // The library takes these too, and they have no disguise that lasts.
    const xla::PrimitiveType type = x->operand(0)->shape().element_type();
    if (type == xla::S8 || type == xla::U8) return false;
    return !IsNarrowFloat(x->operand(0)) && !NeedsLibrary(x) &&
           (!GoesToLibrary(x) || CanKeepFromLibrary(x));
  }
  return IsFusible(x) ||
         xla::HloPredicateIsOp<Op::kAddDependency, Op::kAfterAll,
                               Op::kBitcastConvert, Op::kCall, Op::kConditional,
                               Op::kConstant, Op::kDynamicUpdateSlice,
                               Op::kGetTupleElement, Op::kOptimizationBarrier,
                               Op::kParameter, Op::kTuple, Op::kWhile>(x) ||
         (x->opcode() == Op::kScatter &&
          x->scatter_dimension_numbers().input_batching_dims().empty());
}

bool IsInOneKernel(const xla::HloInstruction& instruction) {
  return absl::c_any_of(instruction.parent()->caller_instructions(),
                        [](const Instruction* caller) {
                          return IsOneKernelCall(caller) ||
                                 IsInOneKernel(*caller);
                        });
}

}  // namespace xla_ml
