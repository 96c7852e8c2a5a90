// Computes the reductions of large temporaries a block of rows at a time, so
// that an all-pairs kernel needs memory for a block and not for N x N.

#include <map>

#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_instructions.h"
#include "xla/literal_util.h"
#include "xla/service/while_util.h"
#include "xla_ml_pass/sites/builders.h"
#include "xla_ml_pass/sites/site.h"

namespace xla_ml {
namespace {

constexpr int64_t kLeastLargeElements = 16 << 10;
// An array counts as large down to this fraction of its computation's largest.
constexpr int64_t kLargeFraction = 32;
// A block's few arrays should stay in the second-level cache.
constexpr int64_t kBlockElements = 32 << 10;
constexpr int64_t kLeastRows = 16;
constexpr int64_t kWhole = -1;

using Set = absl::flat_hash_set<const Instruction*>;

// For each axis of a dot's side, the result's axis; kWhole if it is summed.
Dims ResultAxes(const Instruction* dot, int side) {
  const xla::DotDimensionNumbers& numbers = dot->dot_dimension_numbers();
  const auto& batch =
      side ? numbers.rhs_batch_dimensions() : numbers.lhs_batch_dimensions();
  const auto& summed = side ? numbers.rhs_contracting_dimensions()
                            : numbers.lhs_contracting_dimensions();
  int64_t next =
      side ? DimsOf(dot->operand(0)).size() - summed.size() : batch.size();
  Dims axes(DimsOf(dot->operand(side)).size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const auto found = absl::c_find(batch, axis);
    axes[axis] = found != batch.end()                  ? found - batch.begin()
                 : absl::c_linear_search(summed, axis) ? kWhole
                                                       : next++;
  }
  return axes;
}

// The same for a reduce's input.
Dims ResultAxes(const Instruction* reduce) {
  Dims axes(DimsOf(reduce->operand(0)).size());
  int64_t next = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    axes[axis] =
        absl::c_linear_search(reduce->dimensions(), axis) ? kWhole : next++;
  }
  return axes;
}

int64_t PlaceOf(absl::Span<const int64_t> axes, int64_t axis) {
  const auto found = absl::c_find(axes, axis);
  return found == axes.end() ? kWhole : found - axes.begin();
}

// To compute a block of `x` along `axis`, the axis to block of each operand.
std::optional<Dims> OperandAxes(const Instruction* x, int64_t axis) {
  switch (x->opcode()) {
    case Op::kBroadcast:
      return Dims{PlaceOf(x->dimensions(), axis)};
    case Op::kTranspose:
      return Dims{x->dimensions(axis)};
    case Op::kReduce:
      return Dims{PlaceOf(ResultAxes(x), axis), kWhole};
    case Op::kDot:
      return Dims{PlaceOf(ResultAxes(x, 0), axis),
                  PlaceOf(ResultAxes(x, 1), axis)};
    case Op::kIota:
      return Dims{};
    case Op::kAddDependency:
      return Dims{axis, kWhole};
    case Op::kReshape:
      for (const auto& [from, to] :
           xla::ShapeUtil::DimensionsUnmodifiedByReshape(x->operand(0)->shape(),
                                                         x->shape())) {
        if (to == axis) return Dims{from};
      }
      return std::nullopt;
    case Op::kSlice:
      if (DimsOf(x)[axis] != DimsOf(x->operand(0))[axis]) return std::nullopt;
      return Dims{axis};
    case Op::kConcatenate:
      if (x->concatenate_dimension() == axis) return std::nullopt;
      return Dims(x->operand_count(), axis);
    default:
      Dims axes;
      for (const Instruction* operand : x->operands()) {
        axes.push_back(DimsOf(operand).empty() ? kWhole : axis);
      }
      return axes;
  }
}

bool CanBlock(const Instruction* x) {
  if (x->opcode() == Op::kDot) return x->operand_count() == 2;
  if (x->opcode() == Op::kReduce) return Combiner(x).has_value();
  return (IsFusible(x) && x->IsElementwise() && x->opcode() != Op::kMap) ||
         (x->shape().IsArray() &&
          xla::HloPredicateIsOp<Op::kAddDependency, Op::kBroadcast,
                                Op::kConcatenate, Op::kIota, Op::kReshape,
                                Op::kSlice, Op::kTranspose>(x));
}

// A reduce or a dot that takes large arrays to a small one.
struct Exit {
  Instruction* instruction;
  Dims operand_axes;
  int64_t result_axis;  // kWhole if the blocked axis is one that it sums.
};

std::optional<Exit> ExitAlong(Instruction* x, const Set& large, int64_t& rows) {
  const int side = large.contains(x->operand(0)) ? 0 : 1;
  const Dims dims = DimsOf(x->operand(side));
  const int64_t axis =
      absl::c_find_if(dims, [](int64_t n) { return n >= kLeastRows; }) -
      dims.begin();
  if (axis == static_cast<int64_t>(dims.size()) || dims[axis] > INT32_MAX)
    return std::nullopt;
  rows = dims[axis];
  const bool is_dot = x->opcode() == Op::kDot;
  const int64_t result_axis =
      (is_dot ? ResultAxes(x, side) : ResultAxes(x))[axis];
  if (result_axis != kWhole)
    return Exit{x, *OperandAxes(x, result_axis), result_axis};
  if (IsNarrowFloat(x) ||
      Size(x->operand(side)) > kLongestF32Sequence * kBlockElements) {
    return std::nullopt;
  }
  if (!is_dot) return Exit{x, {axis, kWhole}, kWhole};
  const xla::DotDimensionNumbers& numbers = x->dot_dimension_numbers();
  if (numbers.lhs_contracting_dimensions_size() != 1 ||
      x->shape().element_type() == xla::PRED) {
    return std::nullopt;
  }
  return Exit{x,
              {numbers.lhs_contracting_dimensions(0),
               numbers.rhs_contracting_dimensions(0)},
              kWhole};
}

// Builds one block of some exits, in the computation of `start`.
class BlockBuilder {
 public:
  // `outside` gives an array that is not computed in blocks, as seen from
  // there.
  using Outside = std::function<Instruction*(Instruction*)>;

  BlockBuilder(const Set& large, Instruction* start, int64_t rows,
               Outside outside)
      : large_(large),
        start_(start),
        rows_(rows),
        outside_(std::move(outside)) {}

  // `so_far`, with this block's part of the exit's result.
  Instruction* Accumulate(const Exit& exit, Instruction* so_far) {
    Instruction* x = exit.instruction;
    Instruction* part = Clone(x, exit.result_axis, exit.operand_axes);
    if (exit.result_axis != kWhole) {
      // Fused into an update, it would not be vectorised.
      return Update(so_far, Barrier(part), exit.result_axis, start_);
    }
    return Binary(x->opcode() == Op::kDot ? Op::kAdd : *Combiner(x), so_far,
                  part);
  }

 private:
  Instruction* Block(Instruction* x, int64_t axis) {
    const std::pair<Instruction*, int64_t> key(x, axis);
    if (done_.contains(key)) return done_[key];
    std::optional<Dims> axes;
    if (axis != kWhole && large_.contains(x)) axes = OperandAxes(x, axis);
    Instruction* block = nullptr;
    if (axes.has_value()) {
      block = Clone(x, axis, *axes);
    } else if (x->opcode() == Op::kAfterAll) {
      block = Add(start_, Instruction::CreateToken());
    } else {
      block = x->IsConstant() && Size(x) == 1 ? Add(start_, x->Clone())
                                              : outside_(x);
      if (axis != kWhole) block = DynamicSlice(block, axis, start_, rows_);
    }
    return done_[key] = block;
  }

  Instruction* Clone(Instruction* x, int64_t axis, const Dims& operand_axes) {
    Instructions operands;
    for (int64_t i = 0; i < x->operand_count(); ++i) {
      operands.push_back(Block(x->mutable_operand(i), operand_axes[i]));
    }
    Dims dims = DimsOf(x);
    if (axis != kWhole) dims[axis] = rows_;
    if (x->opcode() == Op::kSlice) {
      Dims limits = x->slice_limits(), strides = x->slice_strides();
      limits[axis] = rows_;
      strides[axis] = 1;
      return Slice(operands[0], x->slice_starts(), limits, strides);
    }
    if (x->opcode() == Op::kIota &&
        static_cast<xla::HloIotaInstruction*>(x)->iota_dimension() == axis) {
      Instruction* all = Add(
          start_, Instruction::CreateIota(ShapeLike(x, {DimsOf(x)[axis]}), 0));
      return Broadcast(DynamicSlice(all, 0, start_, rows_), dims, {axis});
    }
    return Add(start_, x->CloneWithNewOperands(ShapeLike(x, dims), operands));
  }

  const Set& large_;
  Instruction* const start_;
  const int64_t rows_;
  const Outside outside_;
  absl::flat_hash_map<std::pair<Instruction*, int64_t>, Instruction*> done_;
};

// `exits` do not depend on each other, and each has an axis of `rows` to block.
absl::Status RunInBlocks(const std::vector<Exit>& exits, int64_t rows,
                         const Set& large) {
  int64_t largest = 1;
  for (const Instruction* x : large) largest = std::max(largest, Size(x));
  const int64_t block =
      std::clamp<int64_t>(kBlockElements * rows / largest, 1, rows / 2);
  Instruction* anchor = exits[0].instruction;

  Instructions state;
  for (const Exit& exit : exits) {
    Instruction* x = exit.instruction;
    Instruction* initial =
        x->opcode() == Op::kReduce
            ? x->mutable_operand(1)
            : Add(x, Instruction::CreateConstant(
                         xla::LiteralUtil::Zero(x->shape().element_type())));
    state.push_back(Broadcast(initial, DimsOf(x), {}));
  }
  // The rows that fill no block go first. Even where there are none, building
  // them shows what the loop has to carry.
  absl::flat_hash_map<const Instruction*, size_t> places;
  BlockBuilder rest(large, Index(anchor, rows - rows % block),
                    std::max<int64_t>(rows % block, 1), [&](Instruction* x) {
                      if (places.emplace(x, state.size()).second)
                        state.push_back(x);
                      return x;
                    });
  for (size_t i = 0; i < exits.size(); ++i) {
    Instruction* begun = rest.Accumulate(exits[i], state[i]);
    if (rows % block != 0) state[i] = begun;
  }
  const auto step =
      [&](Instruction* trip,
          const Instructions& now) -> absl::StatusOr<Instructions> {
    BlockBuilder builder(large, Binary(Op::kMultiply, trip, Index(trip, block)),
                         block,
                         [&](Instruction* x) { return now[places.at(x)]; });
    Instructions next = now;
    for (size_t i = 0; i < exits.size(); ++i)
      next[i] = builder.Accumulate(exits[i], now[i]);
    return next;
  };
  ABSL_ASSIGN_OR_RETURN(
      state, xla::WhileUtil::MakeCountedLoop(anchor->parent(), rows / block,
                                             state, step, anchor->metadata()));
  for (size_t i = 0; i < exits.size(); ++i) {
    ABSL_RETURN_IF_ERROR(exits[i].instruction->ReplaceAllUsesWith(state[i]));
  }
  return absl::OkStatus();
}

// Keyed by how many exits lie on a path before them, and by their rows.
using Stages = std::map<std::pair<int, int64_t>, std::vector<Exit>>;

void FindIn(const xla::HloComputation& computation, std::vector<Site>& sites) {
  const Instructions order = computation.MakeInstructionPostOrder();
  int64_t largest = 0;
  for (const Instruction* x : order)
    largest = std::max(largest, CanBlock(x) * Size(x));
  const int64_t least = std::max(kLeastLargeElements, largest / kLargeFraction);
  Set large, exits;
  absl::flat_hash_map<const Instruction*, int> depths;
  for (const Instruction* x : order) {
    int depth = 0;
    bool reads_large = false;
    for (const Instruction* operand : x->operands()) {
      depth = std::max(depth, depths[operand] + exits.contains(operand));
      reads_large |= large.contains(operand);
    }
    depths[x] = depth;
    if (!CanBlock(x)) continue;
    if (Size(x) >= least) {
      large.insert(x);
    } else if (reads_large && Size(x) > 0 &&
               xla::HloPredicateIsOp<Op::kReduce, Op::kDot>(x)) {
      exits.insert(x);
    }
  }

  Set seen;
  for (Instruction* first : order) {
    if (!exits.contains(first) || !seen.insert(first).second) continue;
    Instructions region = {first};
    Set part;
    Stages stages;
    for (size_t i = 0; i < region.size(); ++i) {
      Instruction* x = region[i];
      int64_t rows = 0;
      if (large.contains(x)) {
        part.insert(x);
        for (Instruction* user : x->users()) {
          if ((large.contains(user) || exits.contains(user)) &&
              seen.insert(user).second) {
            region.push_back(user);
          }
        }
      } else if (const std::optional<Exit> exit = ExitAlong(x, large, rows)) {
        stages[{depths[x], rows}].push_back(*exit);
      }
      for (Instruction* operand : x->operands()) {
        if (large.contains(operand) && seen.insert(operand).second)
          region.push_back(operand);
      }
    }
    if (stages.empty()) continue;
    const auto apply = [stages, part]() -> absl::Status {
      for (const auto& [key, group] : stages) {
        ABSL_RETURN_IF_ERROR(RunInBlocks(group, key.second, part));
      }
      return absl::OkStatus();
    };
    sites.push_back({first,
                     std::move(region),
                     {{"block", apply, {}, /*serializes=*/true}},
                     static_cast<double>(stages.size())});
  }
}

}  // namespace

std::vector<Site> FindExpansions(xla::HloModule& module) {
  std::vector<Site> sites;
  for (const Instruction* root :
       Matching(module, [](auto* x) { return x->IsRoot(); })) {
    FindIn(*root->parent(), sites);
  }
  return sites;
}

}  // namespace xla_ml
