#include "xla_ml_pass/rewrites/split_narrow.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/analysis/simplify.h"
#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/rewrites/shared/loop_state.h"

namespace xla_ml {
namespace {

constexpr int64_t kWidest = 4;
constexpr int64_t kLeastPartElements = 16;
// Each becomes up to four, and code takes time to generate.
constexpr size_t kMostInstructions = 1500;

bool IsNarrow(const xla::Shape& shape) {
  if (!shape.IsArray() || shape.dimensions().size() < 2) return false;
  const int64_t width = shape.dimensions().back();
  return width >= 1 && width <= kWidest &&
         xla::ShapeUtil::ElementsIn(shape) >= kLeastPartElements * width;
}

bool IsNarrow(const Instruction* x) { return IsNarrow(x->shape()); }

int64_t Width(const Instruction* x) { return x->shape().dimensions().back(); }

int64_t LastAxis(const Instruction* x) {
  return x->shape().dimensions().size() - 1;
}

Dims Leading(absl::Span<const int64_t> values) {
  return {values.begin(), values.end() - 1};
}

bool IsWorthSplitting(const Instruction* x) {
  const Instruction* array = x->opcode() == Op::kReduce ? x->operand(0) : x;
  return IsFusible(x) && IsNarrow(array) && Width(array) > 1;
}

// One site for the module, since arrays that meet are best split together.
std::vector<Site> Find(const Scene& scene) {
  const Instructions region = Matching(scene.module, IsWorthSplitting);
  if (region.empty() || region.size() > kMostInstructions) return {};
  Instruction* largest = Largest(region);
  return {{.anchor = largest,
           .region = region,
           .length = DimsOf(largest).empty() ? 0.0 : Width(largest),
           .spans_module = true}};
}

Instruction* Join(const Instructions& parts) {
  Dims dims = DimsOf(parts[0]);
  dims.push_back(1);
  Instructions columns;
  for (Instruction* part : parts) columns.push_back(Reshape(part, dims));
  return xla::MakeConcatHlo(columns, dims.size() - 1).value();
}

std::optional<Recoding> Splitting(const Instruction* element) {
  if (!IsNarrow(element) || !IsUsedWhole(element)) return std::nullopt;
  const auto split = [](Instruction* x) {
    Instructions parts;
    for (int64_t k = 0; k < Width(x); ++k)
      parts.push_back(Pick(x, LastAxis(x), k));
    return parts;
  };
  return Recoding{Width(element), split, Join};
}

class Splitter {
 public:
  absl::Status Visit(Instruction* x) {
    const bool sums_last =
        x->opcode() == Op::kReduce && IsNarrow(x->operand(0)) &&
        absl::c_linear_search(x->dimensions(), LastAxis(x->operand(0)));
    if (sums_last) {
      return CanSplitReduce(x) ? x->ReplaceAllUsesWith(Across(x))
                               : absl::OkStatus();
    }
    // A reduction can leave too little to count as narrow, and is still split.
    const bool reduces = x->opcode() == Op::kReduce &&
                         IsNarrow(x->operand(0)) && CanSplitReduce(x);
    if (!IsNarrow(x) && !reduces) return absl::OkStatus();
    Instructions parts, kept;
    for (int64_t k = 0; k < Width(x); ++k) {
      parts.push_back(Part(x, k));
      if (parts.back() == nullptr) return absl::OkStatus();
    }
    // Fused into the concatenation, the parts would not be vectorised.
    const bool is_cheap = parts.size() == 1 ||
                          xla::HloPredicateIsOp<Op::kBroadcast, Op::kIota>(x);
    for (Instruction* part : parts)
      kept.push_back(is_cheap ? part : Barrier(part));
    Instruction* whole = is_cheap && parts.size() > 1 ? x : Join(kept);
    parts_[whole] = std::move(parts);
    return whole == x ? absl::OkStatus() : x->ReplaceAllUsesWith(whole);
  }

 private:
  static bool CanSplitReduce(const Instruction* x) {
    return Combiner(x) && CanCombineInSequence(x, kWidest) &&
           x->shape().element_type() == x->operand(0)->shape().element_type();
  }

  Instruction* PartOf(Instruction* x, int64_t k) {
    Instructions& parts = parts_[x];
    for (int64_t i = parts.size(); i < Width(x); ++i)
      parts.push_back(Pick(x, LastAxis(x), i));
    return parts[k];
  }

  Instruction* Reduce(Instruction* x, Instruction* operand, const Dims& dims) {
    Dims axes;
    absl::c_copy_if(
        x->dimensions(), std::back_inserter(axes),
        [&](int64_t axis) { return axis != LastAxis(x->operand(0)); });
    return Add(x, Instruction::CreateReduce(ShapeLike(x, dims), operand,
                                            x->mutable_operand(1), axes,
                                            x->to_apply()));
  }

  Instruction* Across(Instruction* x) {
    Instruction* operand = x->mutable_operand(0);
    const Op combiner = *Combiner(x);
    // The initial value goes first. Under XLA's default flags a maximum keeps a
    // NaN only from its first operand, and the next one would drop it with the
    // numbers that it hid.
    Instruction* total = MakeBroadcastHlo(
        x->mutable_operand(1), {}, Leading(operand->shape().dimensions()));
    for (int64_t k = 0; k < Width(operand); ++k)
      total = MakeBinaryHlo(combiner, total, PartOf(operand, k)).value();
    return x->dimensions().size() > 1 ? Reduce(x, total, DimsOf(x)) : total;
  }

  // x[..., k] from its operands' parts; null if it cannot be.
  Instruction* Part(Instruction* x, int64_t k) {
    const int64_t last = LastAxis(x);
    const Dims dims = Leading(x->shape().dimensions());
    const xla::Shape shape = ShapeLike(x, dims);
    Instruction* first =
        x->operand_count() > 0 ? x->mutable_operand(0) : nullptr;
    const auto operand_parts = [&] {
      Instructions parts;
      for (Instruction* operand : x->operands()) {
        parts.push_back(DimsOf(operand).empty() ? operand : PartOf(operand, k));
      }
      return parts;
    };
    const auto keeps_last = [&] {
      return !DimsOf(first).empty() && Width(first) == Width(x);
    };
    switch (x->opcode()) {
      case Op::kBroadcast: {
        Dims axes(x->dimensions().begin(), x->dimensions().end());
        const size_t place = absl::c_find(axes, last) - axes.begin();
        if (place == axes.size()) return MakeBroadcastHlo(first, axes, dims);
        if (place + 1 != axes.size()) return nullptr;
        // Read in strides, it would keep the loop that it is spread over
        // scalar.
        const bool is_strided =
            Width(x) > 1 && place > 0 && Size(x) > 4 * Size(first);
        Instruction* part = PartOf(first, k);
        return MakeBroadcastHlo(is_strided ? Barrier(part) : part,
                                Leading(axes), dims);
      }
      case Op::kReduce:
        if (!CanSplitReduce(x) ||
            absl::c_linear_search(x->dimensions(), LastAxis(first))) {
          return nullptr;
        }
        return Reduce(x, PartOf(first, k), dims);
      case Op::kConcatenate:
        if (x->concatenate_dimension() != last) {
          return Add(x, x->CloneWithNewOperands(shape, operand_parts()));
        }
        for (Instruction* operand : x->operands()) {
          if (k < Width(operand)) return PartOf(operand, k);
          k -= Width(operand);
        }
        return nullptr;
      case Op::kSlice:
        if (Width(first) > kWidest) return nullptr;
        return MakeSliceHlo(PartOf(first, x->slice_starts(last) +
                                              k * x->slice_strides(last)),
                            Leading(x->slice_starts()),
                            Leading(x->slice_limits()),
                            Leading(x->slice_strides()))
            .value();
      case Op::kPad:
        return Padded(x, k);
      case Op::kReverse: {
        Dims axes(x->dimensions().begin(), x->dimensions().end());
        const auto found = absl::c_find(axes, last);
        Instruction* part =
            PartOf(first, found == axes.end() ? k : Width(x) - 1 - k);
        if (found != axes.end()) axes.erase(found);
        return MakeReverseHlo(part, axes).value();
      }
      case Op::kReshape:
        if (keeps_last()) return Reshape(PartOf(first, k), dims);
        return Width(x) == 1 ? Reshape(first, dims) : nullptr;
      case Op::kTranspose:
        if (x->dimensions(last) != last) return nullptr;
        return MakeTransposeHlo(PartOf(first, k), Leading(x->dimensions()))
            .value();
      case Op::kIota:
        return Pick(x->parent()->AddInstruction(x->Clone()), last, k);
      case Op::kAddDependency:
        return Barrier(PartOf(first, k));
      default:
        if (!IsFusible(x) || !IsElementwise(x) || x->opcode() == Op::kMap)
          return nullptr;
        return Add(x, x->CloneWithNewOperands(shape, operand_parts()));
    }
  }

  Instruction* Padded(Instruction* x, int64_t k) {
    Instruction *inner = x->mutable_operand(0), *filler = x->mutable_operand(1);
    const Dims dims = Leading(x->shape().dimensions());
    xla::PaddingConfig config = x->padding_config();
    const auto edges = config.dimensions(dims.size());
    config.mutable_dimensions()->RemoveLast();
    const int64_t offset = k - edges.edge_padding_low(),
                  step = edges.interior_padding() + 1;
    if (offset < 0 || offset % step != 0 || offset / step >= Width(inner)) {
      return MakeBroadcastHlo(filler, {}, dims);
    }
    return MakePadHlo(PartOf(inner, offset / step), filler, config).value();
  }

  absl::flat_hash_map<const Instruction*, Instructions> parts_;
};

absl::Status SplitOnce(xla::HloModule& module) {
  ABSL_RETURN_IF_ERROR(RecodeLoops(module, Splitting));
  Splitter splitter;
  for (Instruction* x : Within(*module.entry_computation())) {
    ABSL_RETURN_IF_ERROR(splitter.Visit(x));
  }
  return Tidy(module);
}

absl::Status Build(const Site& site) {
  xla::HloModule& module = *site.anchor->GetModule();
  const bool has_matrices =
      absl::c_any_of(site.region, [](const Instruction* x) {
        const Dims dims = DimsOf(x);
        return dims.size() > 2 && IsNarrow(ShapeLike(x, Leading(dims))) &&
               dims[dims.size() - 2] > 1;
      });
  ABSL_RETURN_IF_ERROR(SplitOnce(module));
  return has_matrices ? SplitOnce(module) : absl::OkStatus();
}

}  // namespace

const Rewrite kSplitNarrow = {
    .name = "split-narrow",
    .where = "all arrays whose last axis is up to 4 long",
    .help = "split a short last axis into arrays of their own",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kNarrowArrays,
    .find = Find,
    .build = Build,
    .needs_simplifying = true,
    .often_gains = true,
};

}  // namespace xla_ml
