#include "xla_ml_pass/analysis/buffer_assignment.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/analysis/alias_info.h"
#include "xla/hlo/transforms/simplifiers/hlo_memory_scheduler.h"
#include "xla/service/buffer_assignment.h"
#include "xla_ml_pass/analysis/instructions.h"

namespace xla_ml {

constexpr int64_t kBufferAlignment = 64;

int64_t BufferBytes(const xla::BufferValue& buffer) {
  return xla::ShapeUtil::ByteSizeOf(buffer.shape(), sizeof(void*));
}

absl::StatusOr<xla::HloSchedule> Schedule(xla::HloModule& module) {
  if (module.has_schedule()) return module.schedule();
  const xla::AliasInfo aliasing;
  if (module.config().debug_options().xla_cpu_scheduler_type() ==
      xla::DebugOptions::CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED) {
    return ScheduleModule(&module,
                          xla::DFSMemoryScheduler(&aliasing, BufferBytes));
  }
  return ScheduleModule(&module, xla::BFScheduler(&aliasing, BufferBytes));
}

absl::StatusOr<int64_t> TemporaryBytes(xla::HloModule& lowered) {
  ABSL_ASSIGN_OR_RETURN(const xla::HloSchedule schedule, Schedule(lowered));
  const xla::AliasInfo aliasing;
  xla::BufferAssigner::Options options;
  options.allocate_buffers_for_constants = true;
  ABSL_ASSIGN_OR_RETURN(
      const auto assignment,
      xla::BufferAssigner::Run(
          &lowered, std::make_unique<xla::SequentialHloOrdering>(schedule),
          BufferBytes, &aliasing, [](int64_t) { return kBufferAlignment; },
          std::move(options)));
  int64_t bytes = 0;
  for (const xla::BufferAllocation& allocation : assignment->Allocations())
    bytes += allocation.IsPreallocatedTempBuffer() * allocation.size();
  return bytes;
}

int64_t MostScratchBytes(const Instruction& call) {
  int64_t bytes = 0;
  for (const Instruction* x : call.fused_instructions()) {
    const bool is_view =
        xla::HloPredicateIsOp<Op::kBitcast, Op::kBroadcast, Op::kConstant,
                              Op::kParameter, Op::kReshape>(x);
    if (!is_view && !x->IsRoot() && x->shape().IsArray())
      bytes += xla::ShapeUtil::ByteSizeOf(x->shape());
  }
  return bytes;
}

int64_t MostScratchBytes(const xla::HloModule& lowered) {
  int64_t bytes = 0;
  for (const Instruction* x : Within(*lowered.entry_computation())) {
    if (x->IsCustomFusion()) bytes = std::max(bytes, MostScratchBytes(*x));
  }
  return bytes;
}

}  // namespace xla_ml
