#include "xla_ml_pass/rewrites/scan_in_loop.h"

#include "absl/status/status_macros.h"
#include "xla/service/while_util.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

struct Scan {
  int64_t axis;
  bool is_reversed;
};

std::optional<Scan> AsScan(const Instruction* x) {
  if (x->opcode() != Op::kReduceWindow || !Combiner(x) || Size(x) == 0 ||
      DimsOf(x) != DimsOf(x->operand(0)) ||
      x->shape().element_type() != x->operand(0)->shape().element_type()) {
    return std::nullopt;
  }
  std::optional<Scan> scan;
  for (int axis = 0; axis < x->window().dimensions_size(); ++axis) {
    const xla::WindowDimension& window = x->window().dimensions(axis);
    const int64_t low = window.padding_low(), high = window.padding_high();
    if (window.stride() != 1 || window.base_dilation() != 1 ||
        window.window_dilation() != 1 || std::min(low, high) != 0) {
      return std::nullopt;
    }
    if (window.size() == 1) continue;
    if (scan.has_value() || window.size() != DimsOf(x)[axis])
      return std::nullopt;
    scan = Scan{axis, low == 0};
  }
  return scan;
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Within(*scene.module.entry_computation())) {
    const std::optional<Scan> scan = AsScan(x);
    if (!scan.has_value()) continue;
    const int64_t length = DimsOf(x)[scan->axis];
    if (!CanCombineInSequence(x, length) || length > INT32_MAX) continue;
    sites.push_back({.anchor = x,
                     .region = {x},
                     .length = 1.0 * length,
                     .serializes = Size(x) >= kParallelElements});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* x = site.anchor;
  const Scan scan = *AsScan(x);
  const Op combiner = *Combiner(x);
  const int32_t length = DimsOf(x)[scan.axis];
  Dims row = DimsOf(x);
  row[scan.axis] = 1;
  Instruction* initial = x->mutable_operand(1);
  const auto step =
      [&](Instruction* trip,
          const Instructions& state) -> absl::StatusOr<Instructions> {
    if (scan.is_reversed)
      trip =
          MakeBinaryHlo(
              Op::kSubtract,
              xla::MakeR0ConstantHlo<int32_t>(trip->parent(), length - 1), trip)
              .value();
    Instruction* total =
        MakeBinaryHlo(combiner, state[1],
                      DynamicSlice(state[0], scan.axis, trip, 1))
            .value();
    // Or XLA would compute it twice, and copy the running total to do so.
    total = Barrier(total);
    return Instructions{state[0], total,
                        Update(state[2], total, scan.axis, trip)};
  };
  ABSL_ASSIGN_OR_RETURN(
      const Instructions state,
      xla::WhileUtil::MakeCountedLoop(
          x->parent(), length,
          {x->mutable_operand(0), MakeBroadcastHlo(initial, {}, row),
           MakeBroadcastHlo(initial, {}, DimsOf(x))},
          step, x->metadata()));
  return x->ReplaceAllUsesWith(state[2]);
}

}  // namespace

const Rewrite kScanInLoop = {
    .name = "scan-in-loop",
    .where = "a cumulative sum, product or extremum",
    .help = "compute a cumulative sum in a loop, with linear work",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kScans,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kReduceWindow>,
};

}  // namespace xla_ml
