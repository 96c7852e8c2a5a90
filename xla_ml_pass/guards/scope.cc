#include "xla_ml_pass/guards/scope.h"

#include "xla/hlo/ir/hlo_module.h"
#include "xla/literal_util.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/module/xla_flags.h"

namespace xla_ml {
namespace {

using xla::HloInstruction;
using Op = xla::HloOpcode;

bool IsSplit(const xla::HloSharding& sharding) {
  if (sharding.IsTuple())
    return absl::c_any_of(sharding.tuple_elements(), IsSplit);
  return sharding.IsManual() ||
         (sharding.IsTiled() && sharding.TotalNumTiles() > 1);
}

absl::string_view WhyUncheckable(const HloInstruction* x) {
  if (x->shape().is_dynamic()) return "it has dynamic shapes";
  if (x->has_sharding() && IsSplit(x->sharding())) return "it is sharded";
  if (x->opcode() == Op::kRng || x->opcode() == Op::kRngGetAndUpdateState) {
    return "its random numbers come from a hidden state, and so depend on the "
           "order of its operations";
  }
  const bool communicates =
      xla::HloPredicateIsOp<Op::kAllGather, Op::kAllGatherStart, Op::kAllReduce,
                            Op::kAllReduceStart, Op::kAllToAll,
                            Op::kRaggedAllToAll, Op::kReduceScatter,
                            Op::kCollectivePermute, Op::kCollectivePermuteStart,
                            Op::kCollectiveBroadcast, Op::kSend, Op::kRecv,
                            Op::kInfeed, Op::kOutfeed>(x);
  return communicates ? "it talks to a host or to other devices" : "";
}

bool IsNeutral(const xla::Literal& start, Op combiner) {
  const xla::PrimitiveType type = start.shape().element_type();
  const bool is_ordered = !xla::primitive_util::IsComplexType(type);
  switch (combiner) {
    case Op::kMultiply:
      return start.IsAll(1);
    case Op::kMaximum:
      return !is_ordered || start == xla::LiteralUtil::MinValue(type);
    case Op::kAnd:
      if (xla::primitive_util::IsSignedIntegralType(type))
        return start.IsAll(-1);
      [[fallthrough]];
    case Op::kMinimum:
      return !is_ordered || start == xla::LiteralUtil::MaxValue(type);
    default:  // TensorFlow starts some sums from -0.
      return start.CountEqual(0) == start.element_count();
  }
}

bool IsNeutral(const HloInstruction* start, Op combiner) {
  if (start->IsConstant()) return IsNeutral(start->literal(), combiner);
  if (xla::HloPredicateIsOp<Op::kConvert, Op::kCopy, Op::kReshape,
                            Op::kBroadcast>(start)) {
    return IsNeutral(start->operand(0), combiner);
  }
  const auto callers = start->parent()->caller_instructions();
  return start->opcode() == Op::kParameter && !callers.empty() &&
         absl::c_all_of(callers, [&](const HloInstruction* caller) {
           return xla::HloPredicateIsOp<Op::kCall, Op::kFusion>(caller) &&
                  IsNeutral(caller->operand(start->parameter_number()),
                            combiner);
         });
}

// XLA may count it once, several times or, in a `reduce`, not at all.
bool StartMatters(const HloInstruction* x) {
  if (!xla::HloPredicateIsOp<Op::kReduce, Op::kReduceWindow>(x)) return false;
  const HloInstruction* root = x->to_apply()->root_instruction();
  const bool accumulates =
      xla::HloPredicateIsOp<Op::kAdd, Op::kMultiply, Op::kXor>(root);
  const bool selects =
      xla::HloPredicateIsOp<Op::kMaximum, Op::kMinimum, Op::kAnd, Op::kOr>(
          root);
  return (accumulates || (selects && x->opcode() == Op::kReduce)) &&
         absl::c_all_of(root->operands(),
                        xla::HloPredicateIsOp<Op::kParameter>) &&
         !IsNeutral(x->operand(1), root->opcode());
}

// XLA's older emitter and some of its passes compute the last valid index in
// the index's own type.
bool HasNarrowIndex(const HloInstruction* x) {
  const auto exceeds = [&](int64_t axis, int64_t index_operand) {
    const xla::PrimitiveType type =
        x->operand(index_operand)->shape().element_type();
    return !xla::primitive_util::FitsInIntegralType(
        std::max<int64_t>(x->operand(0)->shape().dimensions(axis) - 1, 0),
        type);
  };
  if (x->opcode() == Op::kScatter) {
    return absl::c_any_of(
        x->scatter_dimension_numbers().scatter_dims_to_operand_dims(),
        [&](int64_t axis) { return exceeds(axis, x->operand_count() / 2); });
  }
  if (!xla::HloPredicateIsOp<Op::kDynamicSlice, Op::kDynamicUpdateSlice>(x))
    return false;
  const int64_t first = x->opcode() == Op::kDynamicSlice ? 1 : 2;
  const auto window = (first == 1 ? x : x->operand(1))->shape().dimensions();
  for (int64_t axis = 0; axis < static_cast<int64_t>(window.size()); ++axis) {
    if (window[axis] < x->operand(0)->shape().dimensions(axis) &&
        exceeds(axis, std::min(first + axis, x->operand_count() - 1))) {
      return true;
    }
  }
  return false;
}

absl::string_view WhyUnsteady(const HloInstruction* x) {
  if (StartMatters(x)) {
    return "a reduction starts from a value that is not known to be neutral, "
           "and XLA may count that any number of times";
  }
  return HasNarrowIndex(x) ? "an index has a type too narrow for its axis, "
                             "which parts of XLA clamp wrongly"
                           : "";
}

absl::string_view WhyOptimized(const HloInstruction* x) {
  if (x->HasControlDependencies() || x->IsAsynchronous())
    return "it orders its own operations";
  return xla::HloPredicateIsOp<Op::kFusion, Op::kBitcast, Op::kDomain>(x)
             ? "it has been through some of XLA's passes already"
             : "";
}

absl::string_view FirstReason(const xla::HloModule& module,
                              absl::string_view (*why)(const HloInstruction*)) {
  for (const xla::HloComputation* computation : module.computations()) {
    for (const HloInstruction* x : computation->instructions()) {
      if (const absl::string_view reason = why(x); !reason.empty())
        return reason;
    }
  }
  return "";
}

// Our rewrites cannot do without these passes, whatever the flags say.
bool ForbidsInlining(const xla::DebugOptions& flags) {
  return flags.xla_disable_all_hlo_passes() || InlinesAfterFusion(flags) ||
         !flags.xla_enable_hlo_passes_only().empty() ||
         absl::c_any_of(flags.xla_disable_hlo_passes(), [](const auto& pass) {
           return pass == "call-inliner" || pass == "flatten-call-graph" ||
                  pass == "tuple-simplifier" ||
                  pass == "HLO passes through layout assignment";
         });
}

}  // namespace

absl::string_view WhyNoActions(const xla::HloModule& module) {
  if (module.has_schedule())
    return "it has a schedule, so it is past XLA's passes";
  if (module.config().replica_count() * module.config().num_partitions() > 1)
    return "it runs on several devices";
  if (ForbidsInlining(module.config().debug_options()))
    return "its flags turn off passes that every rewrite needs";
  const absl::string_view reason = FirstReason(module, WhyUncheckable);
  return reason.empty() ? FirstReason(module, WhyUnsteady) : reason;
}

absl::string_view WhyNoSites(const xla::HloModule& module) {
  const absl::string_view reason = WhyNoActions(module);
  return reason.empty() ? FirstReason(module, WhyOptimized) : reason;
}

}  // namespace xla_ml
