#include "xla_ml_pass/rewrites/shared/lane_blocks.h"

#include "absl/numeric/bits.h"
#include "absl/status/status_macros.h"
#include "xla/literal_util.h"
#include "xla/service/while_util.h"
#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/analysis/lanes.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

constexpr int64_t kLeastLanes = 8;
// A block's largest array. A few dozen then stay in the nearest caches.
constexpr int64_t kBlockElements = 2048;
// Fewer along a last axis would not fill the vectors.
constexpr int64_t kLeastSideBySide = 32;
constexpr int64_t kMostSideBySide = 256;
// More would wait for their slowest, and XLA makes a tree of a longer test.
constexpr int64_t kMostStoppingTogether = 32;

struct Blocks {
  Lanes lanes;
  int64_t size;
};

std::optional<Blocks> BlocksOf(Instruction* loop) {
  std::optional<Lanes> lanes = LanesOf(loop, kLeastLanes);
  if (!lanes.has_value()) return std::nullopt;
  int64_t largest = 1, least = 1;
  double own_work = 0, shared_work = 0;
  for (Instruction* x : Inside(loop)) {
    const Kind kind = KindOf(*x);
    if (kind >= kView) continue;
    const int64_t axis =
        lanes->AxisOf(x, x->shape().IsTuple() ? 0 : kNoElement);
    const bool is_test = x->IsRoot() && x->opcode() == Op::kReduce;
    (axis == kWhole && !is_test ? shared_work : own_work) +=
        Operations(*x, kind);
    if (axis == kWhole || x->opcode() == Op::kScatter) continue;
    largest = std::max(largest, Size(Walked(x)) / lanes->count);
    if (axis == MinorAxis(x) && Size(Walked(x)) >= largest * lanes->count)
      least = kLeastSideBySide;
  }
  int64_t size =
      std::clamp<int64_t>(absl::bit_floor<uint64_t>(kBlockElements / largest),
                          least, kMostSideBySide);
  if (lanes->stop_on_their_own) {
    const int64_t tested =
        Size(loop->while_condition()->root_instruction()->operand(0));
    size = std::min(
        size, std::max(least, kMostStoppingTogether * lanes->count / tested));
  }
  // What the lanes share is computed again for each block.
  if (2 * size > lanes->count || shared_work * lanes->count > own_work * size)
    return std::nullopt;
  return Blocks{*std::move(lanes), size};
}

absl::Status Shorten(Instruction* loop, const Blocks& blocks) {
  const Instructions inside = Inside(loop);
  for (const auto& [array, axis] : blocks.lanes.axes) {
    if (array.first == loop) continue;
    xla::Shape& shape = ShapeOf(array);
    shape.set_dimensions(
        axis, shape.dimensions(axis) / blocks.lanes.count * blocks.size);
  }
  std::vector<std::pair<Instruction*, Instruction*>> replacements;
  // These say how much they take.
  for (Instruction* x : inside) {
    if (!xla::HloPredicateIsOp<Op::kSlice, Op::kDynamicSlice, Op::kGather>(x))
      continue;
    Instruction* source = x->mutable_operand(0);
    const int64_t axis = blocks.lanes.AxisOf(source);
    if (axis == kWhole) continue;
    const auto shortened = [&](absl::Span<const int64_t> sizes) {
      Dims fitting(sizes.begin(), sizes.end());
      fitting[axis] = std::min(fitting[axis], DimsOf(source)[axis]);
      return fitting;
    };
    std::unique_ptr<Instruction> shorter;
    if (x->opcode() == Op::kSlice) {
      shorter = Instruction::CreateSlice(x->shape(), source, x->slice_starts(),
                                         shortened(x->slice_limits()),
                                         x->slice_strides());
    } else if (x->opcode() == Op::kDynamicSlice) {
      shorter = Instruction::CreateDynamicSlice(
          x->shape(), source, absl::MakeConstSpan(x->operands()).subspan(1),
          DimsOf(x));
    } else {
      shorter = Instruction::CreateGather(
          x->shape(), source, x->mutable_operand(1),
          x->gather_dimension_numbers(), shortened(x->gather_slice_sizes()),
          /*indices_are_sorted=*/false);
    }
    shorter->set_metadata(x->metadata());
    replacements.push_back({x, Add(x, std::move(shorter))});
  }
  for (const auto& [x, shorter] : replacements)
    ABSL_RETURN_IF_ERROR(x->ReplaceAllUsesWith(shorter));
  return absl::OkStatus();
}

}  // namespace

std::vector<Site> FindLanes(const Scene& scene, bool stop_on_their_own) {
  std::vector<Site> sites;
  for (Instruction* loop : Matching(scene.module, IsPlainLoop)) {
    const std::optional<Blocks> blocks = BlocksOf(loop);
    if (!blocks.has_value() ||
        blocks->lanes.stop_on_their_own != stop_on_their_own)
      continue;
    sites.push_back({.anchor = loop,
                     .region = Inside(loop),
                     .length = 1.0 * blocks->lanes.count / blocks->size,
                     .serializes = true,
                     .needs_all_trips = true});
  }
  return sites;
}

bool HasLanes(const Site& site) { return BlocksOf(site.anchor).has_value(); }

// XLA moves a last block that would overhang back into the array, where it
// computes some lanes a second time.
absl::Status RunLanesInBlocks(const Site& site) {
  Instruction* loop = site.anchor;
  const Blocks blocks = *BlocksOf(loop);
  const Lanes& lanes = blocks.lanes;
  ABSL_RETURN_IF_ERROR(Shorten(loop, blocks));
  const Instructions starts(loop->operand(0)->operands().begin(),
                            loop->operand(0)->operands().end());
  const size_t parts = starts.size();
  Instructions state = starts;
  for (Instruction* x : starts)
    state.push_back(
        Filled(x, xla::LiteralUtil::Zero(x->shape().element_type())));
  const auto step =
      [&](Instruction* trip,
          const Instructions& now) -> absl::StatusOr<Instructions> {
    Instructions firsts(parts), block, next = now;
    for (size_t i = 0; i < parts; ++i) {
      Instruction* x = block.emplace_back(now[i]);
      // XLA counts the trips from a constant, and zeros need no buffer.
      if (starts[i]->IsConstant() && Size(x) == 1)
        block.back() = Add(trip, starts[i]->Clone());
      const int64_t axis = lanes.AxisOf(loop, i);
      if (axis == kWhole) continue;
      const int32_t length = DimsOf(x)[axis] / lanes.count * blocks.size;
      firsts[i] = MakeBinaryHlo(Op::kMultiply, trip,
                                xla::MakeR0ConstantHlo(trip->parent(), length))
                      .value();
      block.back() = DynamicSlice(x, axis, firsts[i], length);
      if (starts[i]->opcode() == Op::kBroadcast &&
          starts[i]->operand(0)->IsConstant() &&
          DimsOf(starts[i]->operand(0)).empty())
        block.back() =
            Filled(block.back(), starts[i]->operand(0)->literal().Clone());
    }
    Instruction* start = Add(trip, Instruction::CreateTuple(block));
    Instruction* end =
        Add(trip, loop->CloneWithNewOperands(start->shape(), {start}));
    for (size_t i = 0; i < parts; ++i) {
      Instruction* x = xla::MakeGetTupleElementHlo(end, i).value();
      next[parts + i] = firsts[i] ? Update(now[parts + i], x,
                                           lanes.AxisOf(loop, i), firsts[i])
                                  : x;
    }
    return next;
  };
  ABSL_ASSIGN_OR_RETURN(
      state, xla::WhileUtil::MakeCountedLoop(
                 loop->parent(), xla::CeilOfRatio(lanes.count, blocks.size),
                 state, step, loop->metadata()));
  return loop->ReplaceAllUsesWith(
      Add(loop,
          Instruction::CreateTuple(absl::MakeConstSpan(state).subspan(parts))));
}

}  // namespace xla_ml
