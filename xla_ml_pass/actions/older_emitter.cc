#include "xla_ml_pass/actions/older_emitter.h"

#include "xla/hlo/ir/hlo_instruction.h"
#include "xla/primitive_util.h"

namespace xla_ml {
namespace {

using Op = xla::HloOpcode;

bool IsWorse(Op opcode, xla::PrimitiveType type) {
  namespace types = xla::primitive_util;
  // It rounds to these twice, and makes a NaN of -0 in those that have no -0.
  if (types::IsFloatingPointType(type) && types::BitWidth(type) < 16)
    return true;
  switch (opcode) {
    case Op::kCbrt:  // As a power of a rounded third: up to 60 units off.
      return true;
    case Op::kLog1p:  // These round to f16 at each step.
    case Op::kRsqrt:
    case Op::kPower:  // The simplifier can make an rsqrt of these.
    case Op::kSqrt:
      return type == xla::F16;
    case Op::kTan:
      return type == xla::F16 || types::IsComplexType(type);
    case Op::kTanh:  // By a formula that cancels.
      return types::IsComplexType(type);
    default:
      return false;
  }
}

}  // namespace

bool SuitsOlderEmitter(const xla::HloInstruction* x) {
  return !IsWorse(x->opcode(), x->shape().element_type());
}

bool SuitsOlderEmitter(const Census& census) {
  for (size_t type = 0; type < census.types.size(); ++type) {
    if (!census.types[type]) continue;
    for (size_t opcode = 0; opcode < census.opcodes.size(); ++opcode) {
      if (census.opcodes[opcode] &&
          IsWorse(static_cast<Op>(opcode),
                  static_cast<xla::PrimitiveType>(type)))
        return false;
    }
  }
  return true;
}

}  // namespace xla_ml
