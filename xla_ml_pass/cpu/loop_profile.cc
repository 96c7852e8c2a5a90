#include "xla_ml_pass/cpu/loop_profile.h"

#include <atomic>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "xla/ffi/ffi.h"
#include "xla/hlo/ir/hlo_clone_context.h"
#include "xla/hlo/ir/hlo_instructions.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/analysis/loops.h"

namespace xla_ml {
namespace {

using xla::HloComputation;
using xla::HloInstruction;

constexpr char kCountRun[] = "xla_ml_count_run";

// Set only while a profile is taken. A module could name the call too.
std::vector<std::atomic<int64_t>>* run_counts = nullptr;

absl::Status CountRun(int64_t counter, xla::ffi::RemainingRets) {
  if (run_counts != nullptr &&
      static_cast<size_t>(counter) < run_counts->size())
    ++(*run_counts)[counter];
  return absl::OkStatus();
}

XLA_FFI_DEFINE_HANDLER(
    kCountRunHandler, CountRun,
    xla::ffi::Ffi::Bind().Attr<int64_t>("counter").RemainingRets());
XLA_FFI_REGISTER_HANDLER(xla::ffi::GetXlaFfiApi(), kCountRun, "Host",
                         kCountRunHandler);

void AddCounter(HloComputation& computation, int counter) {
  HloInstruction* call =
      computation.AddInstruction(HloInstruction::CreateCustomCall(
          xla::ShapeUtil::MakeTokenShape(), {}, kCountRun,
          absl::StrCat("{counter = ", counter, " : i64}"),
          xla::API_VERSION_TYPED_FFI));
  static_cast<xla::HloCustomCallInstruction*>(call)
      ->set_custom_call_has_side_effect(true);
}

}  // namespace

absl::StatusOr<int> ProfileLoops(xla::HloModule& module, uint64_t seed,
                                 const std::string& arguments_folder) {
  std::vector<HloInstruction*> loops;
  std::map<const HloComputation*, int> counters;
  for (HloComputation* computation : module.computations()) {
    for (HloInstruction* x : computation->instructions()) {
      if (x->opcode() != xla::HloOpcode::kWhile || CountedTrips(*x)) continue;
      loops.push_back(x);
      counters.emplace(computation, counters.size());
      counters.emplace(x->while_body(), counters.size());
    }
  }
  if (loops.empty()) return 0;
  if (module.has_schedule()) {
    return absl::FailedPreconditionError(
        "a module with a schedule cannot be profiled; use the module from "
        "before XLA's optimisations");
  }
  const auto load = [&]() -> absl::StatusOr<ModulePtr> {
    auto [copy, context] = module.CloneWithContext("");
    for (const auto& [computation, counter] : counters) {
      if (HloComputation* own = context->FindComputation(computation))
        AddCounter(*own, counter);
    }
    return std::move(copy);
  };
  ABSL_ASSIGN_OR_RETURN(const auto bench,
                        Bench::Create(load, seed, arguments_folder));
  std::vector<std::atomic<int64_t>> runs(counters.size());
  run_counts = &runs;
  const absl::Status status = bench->RunStock();
  run_counts = nullptr;
  ABSL_RETURN_IF_ERROR(status);

  // Loops that share a body share its count.
  std::map<const HloComputation*, double> entries;
  for (const HloInstruction* loop : loops)
    entries[loop->while_body()] += runs[counters[loop->parent()]];
  for (HloInstruction* loop : loops) {
    const HloComputation* body = loop->while_body();
    if (entries[body] > 0)
      NoteTrips(*loop, runs[counters[body]] / entries[body]);
  }
  return loops.size();
}

}  // namespace xla_ml
