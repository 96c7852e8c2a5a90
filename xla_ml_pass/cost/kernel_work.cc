#include "xla_ml_pass/cost/kernel_work.h"

#include "absl/container/inlined_vector.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/analysis/work.h"

namespace xla_ml {
namespace {

// In place of an axis: the innermost loop reads one element, or any.
constexpr int kInvariant = -1;
constexpr int kIrregular = -2;
// LLVM unrolls a loop this short, which leaves the one around it innermost.
constexpr int64_t kLongestUnrolled = 8;
constexpr size_t kMostIndices = 24;

// An instruction's evaluations at one index expression.
struct Use {
  uint64_t index;
  double count;
  int axis;  // That the innermost loop moves along.
};
using Uses = absl::InlinedVector<Use, 2>;

const xla::Shape& FirstArray(const xla::Shape& shape) {
  return shape.IsTuple() && !shape.tuple_shapes().empty()
             ? FirstArray(shape.tuple_shapes(0))
             : shape;
}

double Length(const Instruction* x, int axis) {
  return axis < 0 ? 1 : FirstArray(x->shape()).dimensions(axis);
}

int InnermostAxis(const Instruction* x) {
  const xla::Shape& shape = FirstArray(x->shape());
  if (!shape.IsArray() || !shape.has_layout()) return kInvariant;
  for (int64_t axis : shape.layout().minor_to_major()) {
    if (shape.dimensions(axis) > 1) return axis;
  }
  return kInvariant;
}

int PlaceIn(absl::Span<const int64_t> axes, int axis) {
  const auto found = absl::c_find(axes, axis);
  return found == axes.end() ? kInvariant : found - axes.begin();
}

// The operand's axis that holds the same stretch of memory.
int ThroughBitcast(const Instruction* x, int axis) {
  const double stride = StrideOf(*x, axis);
  const Instruction* operand = x->operand(0);
  for (size_t i = 0; i < operand->shape().dimensions().size(); ++i) {
    const double own = StrideOf(*operand, i);
    if (own <= stride && stride < own * Length(operand, i))
      return own == stride ? i : kIrregular;
  }
  return kIrregular;
}

Use ThroughReduction(const Instruction* x, Use use) {
  const Instruction* input = x->operand(0);
  const int rank = input->shape().dimensions().size();
  int kept = 0, outer = use.axis, inner = kInvariant;
  for (int axis = 0; axis < rank; ++axis) {
    double terms = Length(input, axis);
    if (x->opcode() == Op::kReduceWindow) {
      terms = x->window().dimensions(axis).size();
      if (axis == use.axis && x->window().dimensions(axis).stride() > 1)
        outer = kIrregular;
    } else if (PlaceIn(x->dimensions(), axis) < 0) {
      if (kept++ == use.axis) outer = axis;
      continue;
    }
    use.count *= terms;
    if (terms > kLongestUnrolled) inner = axis;
  }
  use.axis = inner == kInvariant ? outer : inner;
  return use;
}

// What a use of `x` needs of its operand `i`.
Use OfOperand(const Instruction* x, int i, Use use) {
  const Instruction* operand = x->operand(i);
  const double elements = Elements(operand->shape());
  if (elements <= 1) return {0, 1, kInvariant};
  if (x->IsElementwise()) return use;
  use.index = (use.index + x->unique_id() + 1) * 0x9E3779B97F4A7C15;
  const bool moves = use.axis >= 0;
  switch (x->opcode()) {
    case Op::kBroadcast:
      if (moves && PlaceIn(x->dimensions(), use.axis) < 0)
        use.count /= std::max(Length(x, use.axis), 1.0);
      if (moves) use.axis = PlaceIn(x->dimensions(), use.axis);
      return use;
    case Op::kTranspose:
      if (moves) use.axis = x->dimensions(use.axis);
      return use;
    case Op::kBitcast:
    case Op::kReshape:
      if (moves) use.axis = ThroughBitcast(x, use.axis);
      return use;
    case Op::kSlice:
      if (moves && x->slice_strides(use.axis) > 1) use.axis = kIrregular;
      return use;
    case Op::kConcatenate:
      use.count *= elements / std::max(Elements(x->shape()), 1.0);
      return use;
    case Op::kDynamicUpdateSlice:
      // At the root it is done in place.
      if (x->IsRoot() && i == 0) use.count = 0;
      if (!x->IsRoot() && i == 1)
        use.count *= elements / std::max(Elements(x->shape()), 1.0);
      return use;
    case Op::kDynamicSlice:
    case Op::kPad:
    case Op::kReverse:
      return use;
    case Op::kReduce:
    case Op::kReduceWindow:
      return ThroughReduction(x, use);
    case Op::kGather:
      if (PlaceIn(x->gather_dimension_numbers().offset_dims(), use.axis) < 0)
        return {use.index, use.count, i ? InnermostAxis(operand) : kIrregular};
      return i ? Use{use.index, use.count / Length(x, use.axis), kInvariant}
               : Use{use.index, use.count, InnermostAxis(operand)};
    default:
      return {use.index, elements, InnermostAxis(operand)};
  }
}

Amount AmountOf(const Instruction* x) {
  if (IsTrigonometric(*x)) return kSines;
  switch (x->opcode()) {
    case Op::kDivide:
    case Op::kRemainder:
    case Op::kRsqrt:
    case Op::kSqrt:
      return kDivisions;
    case Op::kErf:
    case Op::kExp:
    case Op::kLogistic:
    case Op::kTanh:
      return kExponentials;
    case Op::kClamp:
    case Op::kCompare:
    case Op::kMaximum:
    case Op::kMinimum:
    case Op::kSelect:
      return kSelections;
    case Op::kConvert:
      return kConversions;
    default:
      if (KindOf(*x) == kTranscendental) return kLogarithms;
      return xla::primitive_util::IsFloatingPointType(x->shape().element_type())
                 ? kFloatOperations
                 : kIntegerOperations;
  }
}

bool BranchesAlong(const Instruction* x, int axis) {
  if (axis < 0) return axis == kIrregular;
  if (x->opcode() == Op::kConcatenate)
    return x->concatenate_dimension() == axis;
  const int part = x->opcode() == Op::kDynamicUpdateSlice;
  return Length(x->operand(part), axis) != Length(x, axis);
}

class Counter {
 public:
  explicit Counter(KernelWork& work) : work_(work), amounts_(work.amounts) {}

  void Compute(const Instruction* x, const Use& use) {
    const Kind kind = x->opcode() == Op::kScatter ? kScatter : KindOf(*x);
    work_.instructions += kind != kFree;
    if (kind < kNumKinds && x->shape().IsArray()) {
      work_.widest_element_bytes =
          std::max(work_.widest_element_bytes, ElementBytes(x));
    }
    if (kind == kElementwise || kind == kTranscendental)
      amounts_[AmountOf(x)] += use.count;
    if (kind == kGather) amounts_[kGathered] += use.count;
    if (x->opcode() == Op::kConcatenate || x->opcode() == Op::kPad ||
        (x->opcode() == Op::kDynamicUpdateSlice && !x->IsRoot())) {
      amounts_[BranchesAlong(x, use.axis) ? kBranchesInRows
                                          : kBranchesBetweenRows] +=
          use.count * std::log2(x->operand_count());
    }
    if (xla::HloPredicateIsOp<Op::kBitcast, Op::kReshape>(x) && use.axis >= 0 &&
        Length(x->operand(0), ThroughBitcast(x, use.axis)) <
            Length(x, use.axis)) {
      amounts_[kWrappedIndices] += use.count;
    }
    if (kind == kReduce || x->opcode() == Op::kReduceWindow) {
      Core(x, kind == kReduce ? kReductionSteps : kWindowSteps,
           ThroughReduction(x, use).count *
               std::max<int64_t>(x->operand_count() / 2, 1));
    } else if (kind == kDot) {
      amounts_[kDotBatches] += DotBatch(x);
      Core(x, kDotOperations, Operations(*x, kind));
    } else if (kind == kConvolution) {
      Core(x, kConvolutionOperations, Operations(*x, kind));
    } else if (kind == kScatter) {
      Core(x, kScattered, Operations(*x, kind));
    } else if (x->opcode() == Op::kSort) {
      Core(x, kComparisonsToSort,
           Size(x->operand(0)) *
               std::log2(Length(x->operand(0), x->dimensions(0)) + 1));
    } else if (kind == kOpaque || kind == kSort || kind == kWindow) {
      Core(x, kOpaqueElements,
           Elements((x->operand_count() ? x->operand(0) : x)->shape()));
    }
  }

  void Load(const Instruction* array, const Uses& uses) {
    if (!array->shape().IsArray()) return;
    double count = 0;
    for (const Use& use : uses) {
      const double stride = use.axis < 0 ? 0 : StrideOf(*array, use.axis);
      const bool is_strided = use.axis == kIrregular || stride > 1;
      amounts_[is_strided ? kStridedLoads : kLoads] += use.count;
      work_.longest_stride_bytes =
          std::max(work_.longest_stride_bytes, stride * ElementBytes(array));
      count += use.count;
    }
    amounts_[kBytesRead] +=
        std::min<double>(count, Size(array)) * ElementBytes(array);
  }

  // A library pays for each row of each operation.
  void CallLibrary(const Instruction* x) {
    const Instruction* walked = Walked(x);
    const double row = std::max(Length(walked, InnermostAxis(walked)), 1.0);
    if (KindOf(*x) == kDot || KindOf(*x) == kConvolution) return;
    amounts_[kLibraryRows] += Size(walked) / row;
    double& shortest = work_.shortest_library_row;
    if (Size(walked) > 1 && (shortest == 0 || row < shortest)) shortest = row;
  }

  // Its kernels share little with XLA's own loops.
  void PriceAsLibrary() {
    const auto move = [&](Amount to, std::initializer_list<Amount> from) {
      for (Amount each : from) amounts_[to] += std::exchange(amounts_[each], 0);
    };
    move(kLibraryOperations,
         {kFloatOperations, kIntegerOperations, kSelections, kConversions});
    move(kLibraryFunctions, {kDivisions, kExponentials, kLogarithms, kSines});
    move(kLibrarySteps, {kReductionSteps, kWindowSteps});
  }

 private:
  static double ElementBytes(const Instruction* x) {
    return xla::primitive_util::ByteWidth(x->shape().element_type());
  }

  void Core(const Instruction* x, Amount amount, double count) {
    amounts_[amount] += count;
    if (count > most_) std::tie(most_, work_.core) = std::pair(count, x);
  }

  KernelWork& work_;
  std::array<double, kNumAmounts>& amounts_;
  double most_ = 0;
};

void Merge(const Use& use, Uses& uses) {
  for (Use& other : uses) {
    if (other.index == use.index && other.axis == use.axis) {
      other.count = std::max(other.count, use.count);
      return;
    }
  }
  if (uses.size() < kMostIndices) return uses.push_back(use);
  uses.back().count += use.count;
}

}  // namespace

double StrideOf(const Instruction& array, int axis) {
  const xla::Shape& shape = FirstArray(array.shape());
  double stride = 1;
  if (!shape.has_layout()) return stride;
  for (int64_t minor : shape.layout().minor_to_major()) {
    if (minor == axis) break;
    stride *= shape.dimensions(minor);
  }
  return stride;
}

KernelWork KernelWork::Of(const Instruction& kernel) {
  KernelWork work;
  const bool is_fusion = kernel.opcode() == Op::kFusion;
  work.core = work.root = is_fusion ? kernel.fused_expression_root() : &kernel;
  const Instruction* written = work.root;
  if (written->opcode() == Op::kDynamicUpdateSlice)
    written = written->operand(1);
  const int axis = InnermostAxis(written);
  const double elements = Elements(FirstArray(written->shape()));
  work.row_length = std::max(Length(written, axis), 1.0);
  work.amounts[kStarts] = 1;
  work.amounts[kBytesWritten] = Bytes(written->shape());
  work.amounts[kIterations] = elements;
  work.amounts[kRows] = elements / work.row_length;

  Counter counter(work);
  const Use whole = {0, elements, axis};
  if (!is_fusion) {
    counter.Compute(&kernel, whole);
    for (int i = 0; i < kernel.operand_count(); ++i)
      counter.Load(kernel.operand(i), {OfOperand(&kernel, i, whole)});
    return work;
  }
  absl::flat_hash_map<const Instruction*, Uses> uses = {{work.root, {whole}}};
  const Instructions parts =
      kernel.fused_instructions_computation()->MakeInstructionPostOrder();
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    const Instruction* x = *part;
    Uses own = uses[x];
    // A library computes each value once.
    if (kernel.IsCustomFusion()) {
      own = {{0, Elements(FirstArray(x->shape())), InnermostAxis(x)}};
      if (KindOf(*x) < kNumKinds) counter.CallLibrary(x);
    }
    if (x->opcode() == Op::kParameter) counter.Load(x, own);
    for (const Use& use : own) {
      counter.Compute(x, use);
      for (int i = 0; i < x->operand_count(); ++i)
        Merge(OfOperand(x, i, use), uses[x->operand(i)]);
    }
  }
  if (kernel.IsCustomFusion()) counter.PriceAsLibrary();
  return work;
}

}  // namespace xla_ml
