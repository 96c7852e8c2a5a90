#include "xla_ml_pass/rewrites/shared/block_loop.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_instructions.h"
#include "xla/literal_util.h"
#include "xla/service/while_util.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

// Builds one block of some exits, in the computation of `start`.
class BlockBuilder {
 public:
  // `outside` gives an array that is not computed in blocks, as seen from
  // there.
  using Outside = std::function<Instruction*(Instruction*)>;

  // The block has `size` of all the `rows`.
  BlockBuilder(Follow follow, int64_t rows, Instruction* start, int64_t size,
               Outside outside)
      : follow_(follow),
        rows_(rows),
        start_(start),
        size_(size),
        outside_(std::move(outside)) {}

  // `so_far`, with this block's part of the exit's result.
  Instruction* Accumulate(const Exit& exit, Instruction* so_far) {
    Instruction* x = exit.instruction;
    const int64_t axis = exit.result_axis;
    if (x->opcode() == Op::kScatter) {
      Instruction* indices = Block(x->mutable_operand(1), exit.operand_axes[1]);
      Instruction* updates = Block(x->mutable_operand(2), exit.operand_axes[2]);
      return Add(start_, x->CloneWithNewOperands(x->shape(),
                                                 {so_far, indices, updates}));
    }
    if (axis == kWhole) {
      return MakeBinaryHlo(x->opcode() == Op::kReduce ? *Combiner(x) : Op::kAdd,
                           so_far, Clone(x, axis, exit.operand_axes))
          .value();
    }
    Instruction* part =
        follow_(x, axis) ? Block(x, axis) : Clone(x, axis, exit.operand_axes);
    // Fused into an update, it would not be vectorised.
    return Update(so_far, Barrier(part), axis, Start(x, axis));
  }

 private:
  // An axis can hold several elements for each row.
  int64_t Scale(const Instruction* x, int64_t axis) const {
    return DimsOf(x)[axis] / rows_;
  }

  Instruction* Start(const Instruction* x, int64_t axis) const {
    if (Scale(x, axis) == 1) return start_;
    return MakeBinaryHlo(Op::kMultiply, start_,
                         xla::MakeR0ConstantHlo<int32_t>(start_->parent(),
                                                         Scale(x, axis)))
        .value();
  }

  Instruction* Cut(Instruction* x, int64_t axis) const {
    return DynamicSlice(x, axis, Start(x, axis), size_ * Scale(x, axis));
  }

  Instruction* Block(Instruction* x, int64_t axis) {
    const std::pair<Instruction*, int64_t> key(x, axis);
    if (done_.contains(key)) return done_[key];
    std::optional<Dims> axes;
    if (axis != kWhole) axes = follow_(x, axis);
    Instruction* block = nullptr;
    if (axes.has_value()) {
      block = Clone(x, axis, *axes);
    } else if (x->opcode() == Op::kAfterAll) {
      block = Add(start_, Instruction::CreateToken());
    } else {
      block = x->IsConstant() && Size(x) == 1 ? Add(start_, x->Clone())
                                              : outside_(x);
      if (axis != kWhole) block = Cut(block, axis);
    }
    return done_[key] = block;
  }

  Instruction* Clone(Instruction* x, int64_t axis, const Dims& operand_axes) {
    Instructions operands;
    for (int64_t i = 0; i < x->operand_count(); ++i) {
      operands.push_back(Block(x->mutable_operand(i), operand_axes[i]));
    }
    Dims dims = DimsOf(x);
    if (axis != kWhole) dims[axis] = size_ * Scale(x, axis);
    if (x->opcode() == Op::kSlice) {
      Dims limits = x->slice_limits(), strides = x->slice_strides();
      limits[axis] = dims[axis];
      strides[axis] = 1;
      return MakeSliceHlo(operands[0], x->slice_starts(), limits, strides)
          .value();
    }
    if (x->opcode() == Op::kIota &&
        static_cast<xla::HloIotaInstruction*>(x)->iota_dimension() == axis) {
      Instruction* all =
          MakeIotaHlo(start_->parent(), ShapeLike(x, {DimsOf(x)[axis]}), 0);
      return MakeBroadcastHlo(Cut(all, 0), {axis}, dims);
    }
    return Add(start_, x->CloneWithNewOperands(ShapeLike(x, dims), operands));
  }

  const Follow follow_;
  const int64_t rows_;
  Instruction* const start_;
  const int64_t size_;
  const Outside outside_;
  absl::flat_hash_map<std::pair<Instruction*, int64_t>, Instruction*> done_;
};

}  // namespace

absl::Status RunInBlocks(const std::vector<Exit>& exits, int64_t rows,
                         int64_t block, Follow follow) {
  Instruction* anchor = exits[0].instruction;

  Instructions state;
  for (const Exit& exit : exits) {
    Instruction* x = exit.instruction;
    if (x->opcode() == Op::kScatter) {
      state.push_back(x->mutable_operand(0));
      continue;
    }
    Instruction* initial =
        x->opcode() == Op::kReduce
            ? x->mutable_operand(1)
            : Add(x, Instruction::CreateConstant(
                         xla::LiteralUtil::Zero(x->shape().element_type())));
    state.push_back(MakeBroadcastHlo(initial, {}, DimsOf(x)));
  }
  // The rows that fill no block go first. Even where there are none, building
  // them shows what the loop has to carry.
  absl::flat_hash_map<const Instruction*, size_t> places;
  BlockBuilder rest(
      follow, rows,
      xla::MakeR0ConstantHlo<int32_t>(anchor->parent(), rows - rows % block),
      std::max<int64_t>(rows % block, 1), [&](Instruction* x) {
        if (places.emplace(x, state.size()).second) state.push_back(x);
        return x;
      });
  for (size_t i = 0; i < exits.size(); ++i) {
    Instruction* begun = rest.Accumulate(exits[i], state[i]);
    if (rows % block != 0) state[i] = begun;
  }
  const auto step =
      [&](Instruction* trip,
          const Instructions& now) -> absl::StatusOr<Instructions> {
    BlockBuilder builder(
        follow, rows,
        MakeBinaryHlo(Op::kMultiply, trip,
                      xla::MakeR0ConstantHlo<int32_t>(trip->parent(), block))
            .value(),
        block, [&](Instruction* x) { return now[places.at(x)]; });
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

}  // namespace xla_ml
