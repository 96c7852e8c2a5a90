#include "xla_ml_pass/analysis/lanes.h"

#include <map>

#include "xla/hlo/ir/hlo_instructions.h"

namespace xla_ml {
namespace {

using Axis = std::pair<Array, int64_t>;

std::optional<Dims> GatherAxes(const Instruction* x, int64_t axis) {
  const xla::GatherDimensionNumbers& numbers = x->gather_dimension_numbers();
  const Dims source = DimsOf(x->operand(0));
  if (int64_t offset = PlaceOf(numbers.offset_dims(), axis); offset != kWhole) {
    for (int64_t from = 0;; ++from) {
      if (PlaceOf(numbers.collapsed_slice_dims(), from) != kWhole ||
          PlaceOf(numbers.operand_batching_dims(), from) != kWhole ||
          offset-- > 0) {
        continue;
      }
      if (source[from] != DimsOf(x)[axis]) return std::nullopt;
      return Dims{from, kWhole};
    }
  }
  axis -= absl::c_count_if(numbers.offset_dims(),
                           [&](int64_t offset) { return offset < axis; });
  axis += axis >= numbers.index_vector_dim();
  const int64_t batch = PlaceOf(numbers.start_indices_batching_dims(), axis);
  return Dims{batch == kWhole ? kWhole : numbers.operand_batching_dims(batch),
              axis};
}

std::optional<Dims> ScatterAxes(const Instruction* x, int64_t axis) {
  const xla::ScatterDimensionNumbers& numbers = x->scatter_dimension_numbers();
  const Dims updates = DimsOf(x->operand(2));
  const auto before = [&](const auto& axes) {
    return absl::c_count_if(axes, [&](int64_t other) { return other < axis; });
  };
  if (const int64_t batch = PlaceOf(numbers.input_batching_dims(), axis);
      batch != kWhole) {
    const int64_t of_indices = numbers.scatter_indices_batching_dims(batch);
    int64_t skipped = of_indices - (of_indices > numbers.index_vector_dim());
    for (int64_t own = 0;; ++own) {
      if (PlaceOf(numbers.update_window_dims(), own) == kWhole &&
          skipped-- == 0)
        return Dims{axis, of_indices, own};
    }
  }
  if (PlaceOf(numbers.inserted_window_dims(), axis) != kWhole ||
      PlaceOf(numbers.scatter_dims_to_operand_dims(), axis) != kWhole) {
    return std::nullopt;
  }
  const int64_t own =
      numbers.update_window_dims(axis - before(numbers.inserted_window_dims()) -
                                 before(numbers.input_batching_dims()));
  if (updates[own] != DimsOf(x)[axis]) return std::nullopt;
  return Dims{axis, kWhole, own};
}

// The operands' axes that the lanes of the result's `axis` come from.
std::optional<Dims> SourceAxes(const Instruction* x, int64_t axis,
                               int64_t count) {
  Dims axes(x->operand_count(), kWhole);
  switch (x->opcode()) {
    case Op::kIota:
      if (static_cast<const xla::HloIotaInstruction*>(x)->iota_dimension() ==
          axis)
        return std::nullopt;
      return axes;
    case Op::kGather:
      return GatherAxes(x, axis);
    case Op::kScatter:
      return x->shape().IsArray() ? ScatterAxes(x, axis) : std::nullopt;
    case Op::kDynamicUpdateSlice:
      axes[1] = axis;
      [[fallthrough]];
    case Op::kDynamicSlice:
      axes[0] = axis;
      if (DimsOf(x->operand(axes[1] == axis))[axis] != DimsOf(x)[axis])
        return std::nullopt;
      return axes;
    case Op::kReduce:
      std::fill_n(axes.begin(), axes.size() / 2, PlaceOf(ResultAxes(x), axis));
      return axes;
    case Op::kSort:
      if (axis == x->dimensions(0)) return std::nullopt;
      return Dims(axes.size(), axis);
    default:
      return x->shape().IsArray() ? PartAxes(x, axis, count) : std::nullopt;
  }
}

// Whether a loop's body computes a value from the state as its condition does.
class Twins {
 public:
  bool Are(const Instruction* a, const Instruction* b) {
    if (!known_.contains({a, b})) {
      const bool are =
          a->opcode() == Op::kParameter
              ? b->opcode() == Op::kParameter
              : a->Identical(
                    *b, [&](auto* p, auto* q) { return Are(p, q); },
                    [](auto* f, auto* g) { return *f == *g; },
                    /*layout_sensitive=*/false);
      known_[{a, b}] = are;
    }
    return known_.at({a, b});
  }

 private:
  absl::flat_hash_map<std::pair<const Instruction*, const Instruction*>, bool>
      known_;
};

// As JAX writes a vmapped while loop: any(p), and state = select(p, new,
// state).
bool KeepsEndedLanes(const Instruction* loop) {
  const Instruction* any = loop->while_condition()->root_instruction();
  const Instruction* next = loop->while_body()->root_instruction();
  if (any->opcode() != Op::kReduce || Combiner(any) != Op::kOr ||
      !any->operand(1)->IsConstant() || !any->operand(1)->literal().IsAll(0) ||
      next->opcode() != Op::kTuple) {
    return false;
  }
  Twins twins;
  for (int64_t i = 0; i < next->operand_count(); ++i) {
    const Instruction* x = next->operand(i);
    if (IsStateElement(x, i)) continue;
    if (x->opcode() != Op::kSelect || !IsStateElement(x->operand(2), i))
      return false;
    const Instruction* goes_on = x->operand(0);
    while (!twins.Are(goes_on, any->operand(0))) {
      if (!xla::HloPredicateIsOp<Op::kBroadcast, Op::kReshape, Op::kTranspose,
                                 Op::kAddDependency>(goes_on))
        return false;
      goes_on = goes_on->operand(0);
    }
  }
  return true;
}

std::vector<Array> ArraysOf(Instruction* x) {
  if (x->shape().IsArray()) return {{x, kNoElement}};
  std::vector<Array> arrays;
  for (size_t i = 0;
       x->shape().IsTuple() && i < x->shape().tuple_shapes().size(); ++i)
    arrays.push_back({x, i});
  return arrays;
}

// Which axes would have to be cut together, and which cannot be.
class Ties {
 public:
  Ties(Instruction* loop, const Instructions& inside, int64_t count)
      : count_(count) {
    TieLoop(loop);
    for (Instruction* x : inside) Visit(x);
    for (Instruction* x : inside) {
      if (x->opcode() == Op::kParameter || x->shape().IsToken() || PassesOn(x))
        continue;
      TieOperation(x);
    }
  }

  // All that are tied to `seed`; nothing if one of them cannot be cut.
  std::optional<absl::flat_hash_map<Array, int64_t>> From(const Axis& seed) {
    absl::flat_hash_map<Array, int64_t> found = {seed};
    for (std::vector<Axis> open = {seed}; !open.empty();) {
      const Axis axis = open.back();
      open.pop_back();
      if (mixed_.contains(axis)) return std::nullopt;
      for (const Axis& next : ties_[axis]) {
        const auto [known, is_new] = found.insert(next);
        if (known->second != next.second) return std::nullopt;
        if (is_new) open.push_back(next);
      }
    }
    return found;
  }

 private:
  static bool PassesOn(const Instruction* x) {
    return xla::HloPredicateIsOp<Op::kTuple, Op::kGetTupleElement, Op::kWhile,
                                 Op::kConditional>(x);
  }

  std::vector<Axis> AxesOf(const Array& array) const {
    std::vector<Axis> axes;
    const auto dims = ShapeOf(array).dimensions();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] % count_ == 0) axes.push_back({array, axis});
    }
    return axes;
  }

  void Tie(const Axis& a, const Axis& b) {
    ties_[a].push_back(b);
    ties_[b].push_back(a);
  }

  void TieArrays(const Array& a, const Array& b) {
    for (const Axis& axis : AxesOf(a)) Tie(axis, {b, axis.second});
  }

  void TieAll(Instruction* a, Instruction* b) {
    for (const Array& array : ArraysOf(a)) TieArrays(array, {b, array.second});
  }

  void TieLoop(Instruction* loop) {
    TieAll(loop, loop->while_body()->root_instruction());
    for (const auto* part : loop->called_computations())
      TieAll(loop, part->parameter_instruction(0));
    if (KeepsEndedLanes(loop))
      tests_.insert(loop->while_condition()->root_instruction());
  }

  void Visit(Instruction* x) {
    if (x->opcode() == Op::kTuple) {
      for (const Array& array : ArraysOf(x))
        TieArrays(array, {x->mutable_operand(array.second), kNoElement});
    } else if (x->opcode() == Op::kGetTupleElement) {
      TieArrays({x, kNoElement}, {x->mutable_operand(0), x->tuple_index()});
    } else if (x->opcode() == Op::kWhile) {
      TieAll(x, x->mutable_operand(0));
      TieLoop(x);
    } else if (x->opcode() == Op::kConditional) {
      for (int i = 0; i < x->branch_count(); ++i) {
        TieAll(x, x->branch_computation(i)->root_instruction());
        TieAll(x->mutable_operand(i + 1),
               x->branch_computation(i)->parameter_instruction(0));
      }
    }
  }

  void TieOperation(Instruction* x) {
    absl::flat_hash_set<std::pair<int64_t, int64_t>> followed;
    const std::vector<Array> results = ArraysOf(x);
    for (const Array& result : results) {
      for (const Axis& axis : AxesOf(result)) {
        const std::optional<Dims> sources = SourceAxes(x, axis.second, count_);
        if (!sources.has_value()) {
          mixed_.insert(axis);
          continue;
        }
        Tie(axis, {results[0], axis.second});
        for (int64_t i = 0; i < x->operand_count(); ++i) {
          if ((*sources)[i] == kWhole) continue;
          Tie(axis, {{x->mutable_operand(i), kNoElement}, (*sources)[i]});
          followed.insert({i, (*sources)[i]});
        }
      }
    }
    for (int64_t i = 0; i < x->operand_count() && !tests_.contains(x); ++i) {
      for (const Array& operand : ArraysOf(x->mutable_operand(i))) {
        for (const Axis& axis : AxesOf(operand)) {
          if (!followed.contains({i, axis.second})) mixed_.insert(axis);
        }
      }
    }
  }

  const int64_t count_;
  absl::flat_hash_map<Axis, std::vector<Axis>> ties_;
  absl::flat_hash_set<Axis> mixed_;
  // The reductions over lanes that only say whether any goes on.
  absl::flat_hash_set<const Instruction*> tests_;
};

bool IsPlain(const Instruction* x) {
  if (x->opcode() == Op::kCall) return false;
  if (!x->shape().IsTuple()) return x->shape().IsToken() || Size(x) > 0;
  return absl::c_all_of(x->shape().tuple_shapes(),
                        [](const xla::Shape& part) { return part.IsArray(); });
}

}  // namespace

xla::Shape& ShapeOf(const Array& array) {
  xla::Shape* shape = array.first->mutable_shape();
  return array.second == kNoElement
             ? *shape
             : *shape->mutable_tuple_shapes(array.second);
}

std::optional<Lanes> LanesOf(Instruction* loop, int64_t least) {
  if (!IsPlainLoop(loop) || !IsPlain(loop)) return std::nullopt;
  const Instruction* next = loop->while_body()->root_instruction();
  std::map<int64_t, std::vector<Axis>, std::greater<>> seeds;
  for (const Array& array : ArraysOf(loop)) {
    if (next->opcode() != Op::kTuple ||
        IsStateElement(next->operand(array.second), array.second))
      continue;
    const auto dims = ShapeOf(array).dimensions();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] >= least && dims[axis] <= INT32_MAX)
        seeds[dims[axis]].push_back({array, axis});
    }
  }
  const Instructions inside = Inside(loop);
  if (!absl::c_all_of(inside, IsPlain)) return std::nullopt;
  for (const auto& [count, own] : seeds) {
    Ties ties(loop, inside, count);
    for (const Axis& seed : own) {
      if (auto axes = ties.From(seed))
        return Lanes{count, *std::move(axes), KeepsEndedLanes(loop)};
    }
  }
  return std::nullopt;
}

}  // namespace xla_ml
