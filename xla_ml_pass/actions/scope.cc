#include "xla_ml_pass/actions/scope.h"

#include "xla/hlo/ir/hlo_module.h"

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

bool InlinesAfterFusion(const xla::DebugOptions& flags) {
  return flags.xla_backend_extra_options().contains(
             "xla_cpu_flatten_after_fusion") ||
         flags.xla_cpu_opt_preset() ==
             xla::DebugOptions::CPU_OPT_PRESET_FAST_COMPILE;
}

absl::string_view WhyNoActions(const xla::HloModule& module) {
  if (module.has_schedule())
    return "it has a schedule, so it is past XLA's passes";
  if (module.config().replica_count() * module.config().num_partitions() > 1)
    return "it runs on several devices";
  if (ForbidsInlining(module.config().debug_options()))
    return "its flags turn off passes that every rewrite needs";
  return FirstReason(module, WhyUncheckable);
}

absl::string_view WhyNoSites(const xla::HloModule& module) {
  const absl::string_view reason = WhyNoActions(module);
  return reason.empty() ? FirstReason(module, WhyOptimized) : reason;
}

}  // namespace xla_ml
