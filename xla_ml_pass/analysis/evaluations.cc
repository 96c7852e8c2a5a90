#include "xla_ml_pass/analysis/evaluations.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/module/foreign.h"

namespace xla_ml {
namespace {

using xla::HloInstruction;
using Op = xla::HloOpcode;

// How a value is read for one element of the kernel's result. Elementwise
// readers share an index, and each of the others brings its own.
struct Reads {
  double shared = 0;
  double own = 0;
  double total() const { return std::max(shared + own, 1.0); }
};

bool Reindexes(const HloInstruction& instruction) {
  return xla::HloPredicateIsOp<Op::kBitcast, Op::kBroadcast, Op::kConcatenate,
                               Op::kDynamicSlice, Op::kDynamicUpdateSlice,
                               Op::kGather, Op::kPad, Op::kReduce, Op::kReshape,
                               Op::kReverse, Op::kSlice, Op::kTranspose>(
      &instruction);
}

}  // namespace

double MostEvaluations(const xla::HloModule& module) {
  absl::flat_hash_map<const HloInstruction*, Reads> reads;
  double most = 1;
  // Callees come first, so a call can scale what their parameters got.
  for (const xla::HloComputation* computation :
       module.MakeComputationPostOrder()) {
    const std::vector<HloInstruction*> order =
        computation->MakeInstructionPostOrder();
    reads[computation->root_instruction()].shared = 1;
    for (auto it = order.rbegin(); it != order.rend(); ++it) {
      const HloInstruction& user = **it;
      const bool is_call = user.opcode() == Op::kCall;
      if (!is_call && !IsElementwise(&user) && !Reindexes(user)) continue;
      // XLA keeps a reduction that is read more than once in a kernel of its
      // own.
      const double times = user.opcode() == Op::kReduce
                               ? 1
                               : std::min(reads[&user].total(), 1e9);
      if (user.shape().IsArray() &&
          !xla::ShapeUtil::IsEffectiveScalar(user.shape()) &&
          user.opcode() != Op::kBroadcast) {
        most = std::max(most, times);
      }
      for (int64_t i = 0; i < user.operand_count(); ++i) {
        const Reads each =
            is_call           ? reads[user.to_apply()->parameter_instruction(i)]
            : Reindexes(user) ? Reads{0, 1}
                              : Reads{1, 0};
        Reads& operand = reads[user.operand(i)];
        operand.shared = std::max(operand.shared, times * each.shared);
        operand.own += times * each.own;
      }
    }
  }
  return most;
}

}  // namespace xla_ml
