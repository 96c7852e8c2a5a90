#include "xla_ml_pass/analysis/work.h"

#include <algorithm>
#include <cmath>

#include "xla/hlo/ir/hlo_instruction.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/module/foreign.h"

namespace xla_ml {
namespace {

using Op = xla::HloOpcode;

double WindowElements(const xla::HloInstruction& instruction) {
  double elements = 1;
  for (const auto& dimension : instruction.window().dimensions()) {
    elements *= dimension.size();
  }
  return elements;
}

// XLA turns such a scatter into a dynamic-update-slice.
bool WritesOneSlice(const xla::HloInstruction& scatter) {
  return scatter.operand_count() == 3 &&
         Elements(scatter.operand(1)->shape()) <=
             scatter.scatter_dimension_numbers()
                 .scatter_dims_to_operand_dims_size();
}

// XLA folds such a transpose into the dots.
bool FeedsOnlyDots(const xla::HloInstruction& transpose) {
  return !transpose.IsRoot() &&
         absl::c_all_of(transpose.users(), xla::HloPredicateIsOp<Op::kDot>);
}

}  // namespace

bool IsTrigonometric(const xla::HloInstruction& instruction) {
  return xla::HloPredicateIsOp<Op::kSin, Op::kCos, Op::kTan, Op::kAtan2>(
      &instruction);
}

Kind KindOf(const xla::HloInstruction& instruction) {
  switch (instruction.opcode()) {
    case Op::kParameter:
    case Op::kConstant:
    case Op::kTuple:
    case Op::kGetTupleElement:
    case Op::kCall:
    case Op::kFusion:
    case Op::kWhile:
    case Op::kConditional:
    case Op::kAfterAll:
    case Op::kOptimizationBarrier:
      return kFree;
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kBitcast:
    case Op::kIota:
      return kView;
    case Op::kAtan2:
    case Op::kCbrt:
    case Op::kCos:
    case Op::kDivide:
    case Op::kErf:
    case Op::kExp:
    case Op::kExpm1:
    case Op::kLog:
    case Op::kLog1p:
    case Op::kLogistic:
    case Op::kPower:
    case Op::kRemainder:
    case Op::kRsqrt:
    case Op::kSin:
    case Op::kSqrt:
    case Op::kTan:
    case Op::kTanh:
      return kTranscendental;
    case Op::kDot:
      return kDot;
    case Op::kConvolution:
      return kConvolution;
    case Op::kReduce:
      return kReduce;
    case Op::kReduceWindow:
    case Op::kSelectAndScatter:
      return kWindow;
    case Op::kGather:
      return kGather;
    case Op::kScatter:
      return WritesOneSlice(instruction) ? kDynamicSlice : kScatter;
    case Op::kSort:
    case Op::kTopK:
      return kSort;
    case Op::kDynamicSlice:
    case Op::kDynamicUpdateSlice:
      return kDynamicSlice;
    case Op::kConcatenate:
    case Op::kCopy:
    case Op::kPad:
    case Op::kReverse:
    case Op::kSlice:
      return kMove;
    case Op::kTranspose:
      return FeedsOnlyDots(instruction) ? kView : kMove;
    default:
      if (IsForeignElementwise(&instruction) &&
          instruction.operand_count() == 1) {
        return kTranscendental;
      }
      return IsElementwise(&instruction) ? kElementwise : kOpaque;
  }
}

double Elements(const xla::Shape& shape) {
  double elements = shape.IsArray();
  if (shape.IsTuple()) {
    for (const auto& part : shape.tuple_shapes()) elements += Elements(part);
  } else if (shape.IsArray()) {
    for (int64_t size : shape.dimensions()) {
      elements *= std::max<int64_t>(size, 0);  // Unbounded sizes are negative.
    }
  }
  return elements;
}

double Bytes(const xla::Shape& shape) {
  if (shape.IsArray()) {
    return Elements(shape) *
           xla::primitive_util::ByteWidth(shape.element_type());
  }
  double bytes = 0;
  if (shape.IsTuple()) {
    for (const auto& part : shape.tuple_shapes()) bytes += Bytes(part);
  }
  return bytes;
}

double Operations(const xla::HloInstruction& instruction, Kind kind) {
  const double results = Elements(instruction.shape());
  const auto operand = [&](int index) -> const xla::Shape& {
    return instruction.operand(index)->shape();
  };
  switch (kind) {
    case kDot: {
      double depth = 1;
      for (int64_t dimension :
           instruction.dot_dimension_numbers().lhs_contracting_dimensions()) {
        depth *= operand(0).dimensions(dimension);
      }
      return 2 * results * depth;
    }
    case kConvolution: {
      const double filters =
          operand(1).dimensions(instruction.convolution_dimension_numbers()
                                    .kernel_output_feature_dimension());
      return 2 * results * Elements(operand(1)) / std::max(filters, 1.0);
    }
    case kReduce:
      return Elements(operand(0)) * (instruction.operand_count() / 2);
    case kWindow:
      // XLA splits longer windows into blocks of 16.
      return results * std::min(WindowElements(instruction), 16.0);
    case kScatter:
      return Elements(instruction.operands().back()->shape());
    case kSort:
      return Elements(operand(0)) * std::log2(Elements(operand(0)) + 1);
    case kDynamicSlice:
      if (instruction.opcode() == Op::kDynamicSlice) return results;
      return Elements(operand(instruction.opcode() == Op::kScatter ? 2 : 1));
    case kView:
    case kFree:
      return 0;
    default:
      return results;
  }
}

bool IsMaterialized(const xla::HloInstruction& instruction, Kind kind) {
  const Op opcode = instruction.opcode();
  const bool fuses_into_users = kind == kElementwise || kind == kView ||
                                kind == kTranscendental || kind == kGather ||
                                opcode == Op::kDynamicSlice ||
                                (kind == kMove && opcode != Op::kConcatenate);
  if (!fuses_into_users || instruction.IsRoot()) return true;
  if (opcode == Op::kTranspose && kind == kView) return false;
  if (kind == kTranscendental && instruction.user_count() > 1) return true;
  for (const xla::HloInstruction* user : instruction.users()) {
    switch (user->opcode()) {
      case Op::kConvolution:
      case Op::kCustomCall:
      case Op::kDot:
      case Op::kFft:
      case Op::kScatter:
      case Op::kSort:
      case Op::kTuple:
        return true;
      default:
        break;
    }
  }
  return false;
}

}  // namespace xla_ml
