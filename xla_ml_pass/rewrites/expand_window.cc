#include "xla_ml_pass/rewrites/expand_window.h"

#include "xla/literal_util.h"
#include "xla/window_util.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

constexpr int64_t kMostTerms = 27;

double Terms(const Instruction* x) {
  double terms = 1;
  for (const auto& window : x->window().dimensions()) terms *= window.size();
  return terms;
}

bool IsOnParameters(const xla::HloComputation* function, Op opcode) {
  const Instruction* root = function->root_instruction();
  return root->opcode() == opcode &&
         root->operand(0) == function->parameter_instruction(0) &&
         root->operand(1) == function->parameter_instruction(1);
}

// The gradient of a pooling whose windows tile its input.
bool IsPlainUnpooling(const Instruction* x) {
  for (size_t axis = 0; axis < DimsOf(x).size(); ++axis) {
    const xla::WindowDimension& window = x->window().dimensions(axis);
    if (window.stride() != window.size() || DimsOf(x)[axis] % window.size())
      return false;
  }
  return !xla::window_util::HasPadding(x->window()) &&
         !xla::window_util::HasDilation(x->window()) &&
         IsOnParameters(x->select(), Op::kCompare) &&
         IsOnParameters(x->scatter(), Op::kAdd);
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(
           scene.module,
           xla::HloPredicateIsOp<Op::kReduceWindow, Op::kSelectAndScatter>)) {
    if (Size(x) == 0 || Terms(x) < 2 || Terms(x) > kMostTerms ||
        xla::window_util::HasBaseDilation(x->window()) ||
        x->shape().element_type() != x->operand(0)->shape().element_type()) {
      continue;
    }
    if (x->opcode() == Op::kReduceWindow
            ? Combiner(x) && CanCombineInSequence(x, kMostTerms)
            : IsPlainUnpooling(x)) {
      sites.push_back({.anchor = x, .region = {x}, .length = Terms(x)});
    }
  }
  return sites;
}

// For each place in the window, in order, what it sees of the padded `input`.
Instructions Shifts(Instruction* input, const Instruction* pool,
                    const Dims& dims) {
  Instructions shifts(Terms(pool));
  for (size_t term = 0; term < shifts.size(); ++term) {
    Dims starts = dims, limits = dims, strides = dims;
    for (int64_t axis = dims.size(), rest = term; axis-- > 0;) {
      const xla::WindowDimension& window = pool->window().dimensions(axis);
      starts[axis] = rest % window.size() * window.window_dilation();
      rest /= window.size();
      strides[axis] = window.stride();
      limits[axis] = starts[axis] + (dims[axis] - 1) * window.stride() + 1;
    }
    shifts[term] = MakeSliceHlo(input, starts, limits, strides).value();
  }
  return shifts;
}

absl::Status ExpandPooling(Instruction* x) {
  Instruction *input = x->mutable_operand(0), *initial = x->mutable_operand(1);
  const Dims dims = DimsOf(input);
  xla::PaddingConfig padding = xla::MakeNoPaddingConfig(dims.size());
  bool overlaps = false;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const xla::WindowDimension& window = x->window().dimensions(axis);
    auto& edges = *padding.mutable_dimensions(axis);
    edges.set_edge_padding_low(window.padding_low());
    edges.set_edge_padding_high(window.padding_high());
    overlaps |= window.size() > window.stride();
  }
  if (xla::window_util::HasPadding(x->window())) {
    input = Barrier(MakePadHlo(input, initial, padding).value());
  } else if (overlaps) {
    input = Barrier(input);
  }
  Instruction* total = MakeBroadcastHlo(initial, {}, DimsOf(x));
  for (Instruction* shift : Shifts(input, x, DimsOf(x)))
    total = MakeBinaryHlo(*Combiner(x), total, shift).value();
  return x->ReplaceAllUsesWith(Barrier(total));
}

absl::Status ExpandUnpooling(Instruction* x) {
  Instruction* source = x->mutable_operand(1);
  const Dims dims = DimsOf(source);
  const auto number = [&](int32_t term) {
    return Filled(source, xla::LiteralUtil::CreateR0(term));
  };
  const Instructions shifts = Shifts(x->mutable_operand(0), x, dims);
  Instruction *best = shifts[0], *chosen = number(0);
  for (size_t term = 1; term < shifts.size(); ++term) {
    Instruction* stays = Add(
        x,
        x->select()->root_instruction()->CloneWithNewOperands(
            xla::ShapeUtil::MakeShape(xla::PRED, dims), {best, shifts[term]}));
    best = MakeSelectHlo(stays, best, shifts[term]).value();
    chosen = MakeSelectHlo(stays, chosen, number(term)).value();
  }
  // Each axis is split in two: which window, and where in it.
  Dims tiled, outer, inner, sizes;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    outer.push_back(tiled.size());
    tiled.push_back(dims[axis]);
    if (const int64_t size = x->window().dimensions(axis).size(); size > 1) {
      inner.push_back(tiled.size());
      tiled.push_back(size);
      sizes.push_back(size);
    }
  }
  Instruction* terms = MakeIotaHlo(
      x->parent(), ShapeLike(chosen, {static_cast<int64_t>(shifts.size())}), 0);
  Instruction* places = MakeBroadcastHlo(Reshape(terms, sizes), inner, tiled);
  Instruction* is_chosen =
      MakeCompareHlo(xla::ComparisonDirection::kEq, places,
                     MakeBroadcastHlo(Barrier(chosen), outer, tiled))
          .value();
  Instruction* initial = MakeBroadcastHlo(x->mutable_operand(2), {}, tiled);
  Instruction* added =
      MakeBinaryHlo(Op::kAdd, initial, MakeBroadcastHlo(source, outer, tiled))
          .value();
  return x->ReplaceAllUsesWith(Reshape(
      Barrier(MakeSelectHlo(is_chosen, added, initial).value()), DimsOf(x)));
}

absl::Status Build(const Site& site) {
  return site.anchor->opcode() == Op::kReduceWindow
             ? ExpandPooling(site.anchor)
             : ExpandUnpooling(site.anchor);
}

}  // namespace

const Rewrite kExpandWindow = {
    .name = "expand-window",
    .where = "a pooling of up to 27 terms, or its gradient",
    .help = "compute a small pooling, or its gradient, from strided slices",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kWindows,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kReduceWindow, Op::kSelectAndScatter>,
};

}  // namespace xla_ml
