#include "xla_ml_pass/cpu/jitter.h"

#include <cfloat>
#include <random>

#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/hlo/transforms/simplifiers/flatten_call_graph.h"
#include "xla/literal_util.h"

namespace xla_ml {
namespace {

using xla::HloInstruction;
using Op = xla::HloOpcode;

bool IsSum(const HloInstruction& instruction) {
  const Op opcode = instruction.opcode();
  if (opcode == Op::kReduce || opcode == Op::kReduceWindow) {
    return instruction.to_apply()->root_instruction()->opcode() == Op::kAdd;
  }
  return opcode == Op::kDot || opcode == Op::kConvolution;
}

}  // namespace

absl::Status JitterSums(xla::HloModule& module, uint64_t seed) {
  // A plan may add in another order at each call of one function.
  ABSL_RETURN_IF_ERROR(xla::FlattenCallGraph().Run(&module).status());
  std::mt19937_64 random(seed);
  for (xla::HloComputation* computation : module.MakeNonfusionComputations()) {
    for (HloInstruction* sum : computation->MakeInstructionPostOrder()) {
      const xla::PrimitiveType type = sum->shape().element_type();
      if (!IsSum(*sum) || (type != xla::F32 && type != xla::F64)) continue;
      const int sign = random() % 2 ? 1 : -1;
      const int units = sign * static_cast<int>(1 + random() % 3);
      HloInstruction* factor =
          computation->AddInstruction(HloInstruction::CreateConstant(
              type == xla::F32
                  ? xla::LiteralUtil::CreateR0<float>(1 + units * FLT_EPSILON)
                  : xla::LiteralUtil::CreateR0<double>(1 +
                                                       units * DBL_EPSILON)));
      factor = computation->AddInstruction(
          HloInstruction::CreateBroadcast(sum->shape(), factor, {}));
      ABSL_RETURN_IF_ERROR(sum->ReplaceAllUsesWith(
          computation->AddInstruction(HloInstruction::CreateBinary(
              sum->shape(), Op::kMultiply, sum, factor))));
    }
  }
  return absl::OkStatus();
}

}  // namespace xla_ml
