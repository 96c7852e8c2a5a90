#include "xla_ml_pass/rewrites/transpose_narrow.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_instructions.h"
#include "xla/permutation_util.h"
#include "xla_ml_pass/analysis/simplify.h"
#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/rewrites/shared/loop_state.h"
#include "xla_ml_pass/rewrites/shared/products.h"

namespace xla_ml {
namespace {

constexpr int64_t kLongestShortAxis = 16;
constexpr int64_t kShortestLongAxis = 32;
// A library is faster on a larger matrix, if all rows share it.
constexpr int64_t kLargestSharedMatrix = 40;

// An order lists an array's axes as they are held.
Dims Natural(size_t rank) {
  Dims order(rank);
  absl::c_iota(order, 0);
  return order;
}

Dims WithLast(size_t rank, int64_t axis) {
  Dims order = Without(Natural(rank), axis);
  order.push_back(axis);
  return order;
}

// Empty if the array is best left as it is.
Dims BestOrder(const Instruction* x) {
  const Dims dims = DimsOf(x);
  int64_t trailing = 1;
  for (int64_t axis = static_cast<int64_t>(dims.size()) - 1;
       axis >= 0 && Size(x) > 0; --axis) {
    if (trailing > 1 && dims[axis] >= std::max(kShortestLongAxis, 4 * trailing))
      return WithLast(dims.size(), axis);
    if (dims[axis] > kLongestShortAxis) break;
    if (trailing == 1) trailing = dims[axis];
  }
  return {};
}

bool IsMisordered(const Instruction* x) { return !BestOrder(x).empty(); }

bool IsSmallDot(const Instruction* x) {
  const std::optional<int64_t> terms = DotTerms(x);
  if (!terms.has_value() || *terms > kLongestShortAxis) return false;
  const bool is_batched =
      x->dot_dimension_numbers().lhs_batch_dimensions_size() > 0;
  if (is_batched) return absl::c_all_of(x->operands(), IsMisordered);
  return absl::c_any_of(x->operands(), IsMisordered) &&
         std::min(Size(x->operand(0)), Size(x->operand(1))) <=
             kLargestSharedMatrix;
}

// One site for the module, since arrays that meet are best moved together.
std::vector<Site> Find(const Scene& scene) {
  const Instructions region = Matching(scene.module, [](const Instruction* x) {
    return IsSmallDot(x) ||
           (IsFusible(x) &&
            !xla::HloPredicateIsOp<Op::kGather, Op::kDynamicSlice>(x) &&
            IsMisordered(x->opcode() == Op::kReduce ? x->operand(0) : x));
  });
  if (region.empty()) return {};
  Instruction* largest = Largest(region);
  const Dims order = BestOrder(largest);
  return {{.anchor = largest,
           .region = region,
           .length = order.empty() ? 0.0 : DimsOf(largest)[order.back()],
           .spans_module = true}};
}

// Fused into a transpose, its work would not be vectorised.
Instruction* Finished(Instruction* x) {
  return IsFusible(x) && !xla::HloPredicateIsOp<Op::kBroadcast, Op::kIota>(x)
             ? Barrier(x)
             : x;
}

struct Held {
  Instruction* array = nullptr;
  Dims order;

  // The same values in another order. `keeps` gives them a buffer.
  Instruction* In(const Dims& wanted, bool keeps) const {
    const Dims moves = xla::Permute(xla::InversePermutation(order), wanted);
    Dims moved;
    absl::c_copy_if(moves, std::back_inserter(moved),
                    [&](int64_t axis) { return DimsOf(array)[axis] > 1; });
    if (absl::c_is_sorted(moved))
      return Reshape(array, xla::Permute(DimsOf(array), moves));
    Instruction* result = Transpose(Finished(array), moves);
    return keeps && array->opcode() != Op::kBroadcast ? Barrier(result)
                                                      : result;
  }
};

class Transposer {
 public:
  absl::Status Visit(Instruction* x) {
    if (!IsFusible(x) && x->opcode() != Op::kAddDependency)
      return absl::OkStatus();
    const Held held = Size(x) > 0 ? Compute(x) : Held{};
    if (held.array == nullptr) return absl::OkStatus();
    const Dims natural = Natural(held.order.size());
    Instruction* whole = held.In(natural, /*keeps=*/false);
    if (whole != held.array) held_[whole] = held;
    return x->ReplaceAllUsesWith(whole);
  }

 private:
  Held HeldOf(Instruction* x) const {
    return held_.contains(x) ? held_.at(x) : Held{x, Natural(DimsOf(x).size())};
  }

  Dims OrderOf(const Instruction* x) const {
    return IsMisordered(x) || !held_.contains(x) ? BestOrder(x)
                                                 : held_.at(x).order;
  }

  Instruction* In(Instruction* x, const Dims& order) {
    if (DimsOf(x).empty()) return x;
    Instruction*& result = reordered_[{x, order}];
    if (result == nullptr) result = HeldOf(x).In(order, /*keeps=*/true);
    return result;
  }

  // `x` from its operands as they are held; nothing if it stays as it is.
  Held Compute(Instruction* x) {
    Instruction* first =
        x->operand_count() > 0 ? x->mutable_operand(0) : nullptr;
    Dims order = BestOrder(x);
    switch (x->opcode()) {
      case Op::kTranspose: {
        if (order.empty() && OrderOf(first).empty()) return {};
        const Held held = HeldOf(first);
        return {
            held.array,
            xla::Permute(xla::InversePermutation(x->dimensions()), held.order)};
      }
      case Op::kReduce:
        return Reduced(x, first);
      case Op::kReshape:
        return Reshaped(x, first);
      case Op::kSlice:
      case Op::kAddDependency:
        if (order.empty()) order = OrderOf(first);
        break;
      default:
        break;
    }
    if (order.empty()) return {};
    return {InOrder(x, first, order), order};
  }

  Instruction* InOrder(Instruction* x, Instruction* first, const Dims& order) {
    const Dims dims = xla::Permute(DimsOf(x), order);
    const Dims places = xla::InversePermutation(order);
    const xla::Shape shape = ShapeLike(x, dims);
    const auto operands = [&] {
      Instructions all;
      for (Instruction* operand : x->operands())
        all.push_back(In(operand, order));
      return all;
    };
    switch (x->opcode()) {
      case Op::kBroadcast: {
        Dims axes = Placed(x->dimensions(), places);
        Dims inner = Natural(axes.size());
        absl::c_sort(inner, [&](auto a, auto b) { return axes[a] < axes[b]; });
        absl::c_sort(axes);
        return MakeBroadcastHlo(In(first, inner), axes, dims);
      }
      case Op::kIota: {
        const auto* iota = static_cast<xla::HloIotaInstruction*>(x);
        return MakeIotaHlo(x->parent(), shape, places[iota->iota_dimension()]);
      }
      case Op::kSlice:
        return MakeSliceHlo(In(first, order),
                            xla::Permute(x->slice_starts(), order),
                            xla::Permute(x->slice_limits(), order),
                            xla::Permute(x->slice_strides(), order))
            .value();
      case Op::kConcatenate:
        return xla::MakeConcatHlo(operands(),
                                  places[x->concatenate_dimension()])
            .value();
      case Op::kReverse:
        return MakeReverseHlo(In(first, order), Placed(x->dimensions(), places))
            .value();
      case Op::kPad: {
        xla::PaddingConfig config;
        for (int64_t axis : order)
          *config.add_dimensions() = x->padding_config().dimensions(axis);
        return MakePadHlo(In(first, order), x->mutable_operand(1), config)
            .value();
      }
      case Op::kAddDependency:
        return Barrier(In(first, order));
      default:
        if (!IsElementwise(x) || x->opcode() == Op::kMap) return nullptr;
        return Add(x, x->CloneWithNewOperands(shape, operands()));
    }
  }

  static Dims Placed(absl::Span<const int64_t> axes, const Dims& places) {
    Dims placed;
    for (int64_t axis : axes) placed.push_back(places[axis]);
    return placed;
  }

  Held Reduced(Instruction* x, Instruction* first) {
    const Dims order = OrderOf(first);
    if (order.empty() || !Combiner(x) || IsNarrowFloat(first)) return {};
    Dims kept;
    for (int64_t axis : order) {
      if (absl::c_linear_search(x->dimensions(), axis)) continue;
      kept.push_back(axis - absl::c_count_if(x->dimensions(), [&](auto gone) {
                       return gone < axis;
                     }));
    }
    Dims axes = Placed(x->dimensions(), xla::InversePermutation(order));
    absl::c_sort(axes);
    Instruction* reduce = Add(
        x, Instruction::CreateReduce(
               ShapeLike(x, xla::Permute(DimsOf(x), kept)), In(first, order),
               x->mutable_operand(1), axes, x->to_apply()));
    return {reduce, kept};
  }

  // It can stay transposed if it leaves the long axis alone.
  Held Reshaped(Instruction* x, Instruction* first) {
    const Dims before = OrderOf(first), after = BestOrder(x);
    for (const auto& [from, to] : xla::ShapeUtil::DimensionsUnmodifiedByReshape(
             first->shape(), x->shape())) {
      if (after.empty() ? before.empty() || before.back() != from
                        : after.back() != to) {
        continue;
      }
      const Dims order = WithLast(DimsOf(x).size(), to);
      return {Reshape(In(first, WithLast(DimsOf(first).size(), from)),
                      xla::Permute(DimsOf(x), order)),
              order};
    }
    return {};
  }

  absl::flat_hash_map<const Instruction*, Held> held_;
  absl::flat_hash_map<std::pair<Instruction*, Dims>, Instruction*> reordered_;
};

std::optional<Recoding> Transposition(const Instruction* element) {
  const Dims order = BestOrder(element);
  if (order.empty() || !IsUsedWhole(element)) return std::nullopt;
  return Recoding{
      1, [=](Instruction* x) { return Instructions{Transpose(x, order)}; },
      [=](const Instructions& parts) {
        return Transpose(parts[0], xla::InversePermutation(order));
      }};
}

absl::Status Build(const Site& site) {
  xla::HloModule& module = *site.anchor->GetModule();
  // Each element of a side is read many times, so both go in buffers.
  for (Instruction* dot : Matching(module, IsSmallDot)) {
    Instruction* lhs = Finished(dot->mutable_operand(0));
    ABSL_RETURN_IF_ERROR(ReplaceProduct(
        dot, SumOfProducts(dot, lhs, Finished(dot->mutable_operand(1)))));
  }
  ABSL_RETURN_IF_ERROR(Tidy(module));
  ABSL_RETURN_IF_ERROR(RecodeLoops(module, Transposition));
  Transposer transposer;
  for (Instruction* x : Within(*module.entry_computation())) {
    ABSL_RETURN_IF_ERROR(transposer.Visit(x));
  }
  return absl::OkStatus();
}

}  // namespace

const Rewrite kTransposeNarrow = {
    .name = "transpose-narrow",
    .where = "all arrays with axes of up to 16 behind a long one",
    .help = "move a long axis behind the short ones that follow it",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kShortRows,
    .find = Find,
    .build = Build,
    .needs_simplifying = true,
    .often_gains = true,
};

}  // namespace xla_ml
