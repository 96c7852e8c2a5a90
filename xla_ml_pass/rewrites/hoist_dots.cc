#include "xla_ml_pass/rewrites/hoist_dots.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/analysis/while_loop_analysis.h"
#include "xla/literal_util.h"
#include "xla_ml_pass/analysis/loops.h"
#include "xla_ml_pass/rewrites/shared/movable_products.h"

namespace xla_ml {
namespace {

constexpr int64_t kLeastTrips = 4;

Dims WithFirst(int64_t length, Dims dims) {
  dims.insert(dims.begin(), length);
  return dims;
}

// The moves that make `x` of PastMoves(x), on `base`. That may have trips along
// a new first axis.
Instruction* Moved(Instruction* x, Instruction* base, bool is_stacked) {
  if (x == PastMoves(x)) return base;
  Instruction* operand = Moved(x->mutable_operand(0), base, is_stacked);
  if (x->opcode() == Op::kReshape) {
    return Reshape(operand, is_stacked ? WithFirst(DimsOf(base)[0], DimsOf(x))
                                       : DimsOf(x));
  }
  Dims order(is_stacked, 0);
  for (int64_t axis : x->dimensions()) order.push_back(axis + is_stacked);
  return Transpose(operand, order);
}

// Clamped first, as a slice would, since the conversion could wrap.
Instruction* RowIndex(Instruction* index, int64_t rows) {
  Instruction* clamped =
      Add(index, Instruction::CreateTernary(
                     index->shape(), Op::kClamp, xla::MakeScalarLike(index, 0),
                     index, xla::MakeScalarLike(index, rows - 1)));
  return MakeConvertToHlo(clamped, xla::S32);
}

Instruction* Row(Instruction* array, Instruction* index, const Dims& dims) {
  return Reshape(DynamicSlice(array, 0, RowIndex(index, DimsOf(array)[0]), 1),
                 dims);
}

class Hoister {
 public:
  Hoister(OpenLoop loop, int64_t trips) : loop_(loop), trips_(trips) {}

  absl::Status Run(const MovableProducts& work) {
    for (const RunningTotal& total : work.totals)
      ABSL_RETURN_IF_ERROR(SumAfter(total));
    for (const RowOutput& output : work.outputs)
      ABSL_RETURN_IF_ERROR(WriteAfter(output));
    for (const auto& [product, side] : work.inputs)
      ABSL_RETURN_IF_ERROR(MultiplyBefore(product, side));
    for (Instruction* dot : work.transposing)
      ABSL_RETURN_IF_ERROR(TransposeBefore(dot));
    return absl::OkStatus();
  }

 private:
  Instruction* Zeros(xla::PrimitiveType type, const Dims& dims) const {
    return MakeBroadcastHlo(
        Add(loop_.loop(),
            Instruction::CreateConstant(xla::LiteralUtil::Zero(type))),
        {}, dims);
  }

  void SetNext(const Instruction* element, Instruction* next) const {
    CHECK_OK(loop_.next()->ReplaceOperandWith(element->tuple_index(), next));
  }

  Instruction* Counter() {
    if (counter_ != nullptr) return counter_;
    counter_ =
        loop_.Carry(xla::MakeR0ConstantHlo<int32_t>(loop_.loop()->parent(), 0));
    SetNext(counter_,
            MakeBinaryHlo(Op::kAdd, counter_, xla::MakeScalarLike(counter_, 1))
                .value());
    return counter_;
  }

  static Instruction* Kept(Instruction* x) {
    return x->opcode() == Op::kDynamicSlice || x->IsConstant() ? x : Barrier(x);
  }

  // After the loop, `x` of each trip, in the row that `index` had then.
  Instruction* Stacked(Instruction* x, Instruction* index, int64_t rows) {
    Instruction*& stacked = stacks_[{x, index}];
    if (stacked != nullptr && DimsOf(stacked)[0] == rows) return stacked;
    Instruction* stack = loop_.Carry(
        Zeros(x->shape().element_type(), WithFirst(rows, DimsOf(x))));
    // Fused into an update, it would not be vectorised.
    SetNext(stack, Update(stack, Reshape(Kept(x), WithFirst(1, DimsOf(x))), 0,
                          RowIndex(index, rows)));
    return stacked = loop_.After(stack->tuple_index());
  }

  absl::Status SumAfter(const RunningTotal& total) {
    Instruction* rest = total.others[0];
    for (size_t i = 1; i < total.others.size(); ++i)
      rest = MakeBinaryHlo(Op::kAdd, rest, total.others[i]).value();
    ABSL_RETURN_IF_ERROR(loop_.next()->ReplaceOperandWith(total.index, rest));
    return loop_.ChangeAfter(total.index, [&](Instruction* sum) {
      for (Instruction* term : total.products) {
        const bool is_slice = term->opcode() == Op::kSlice;
        Instruction* whole = is_slice ? term->mutable_operand(0) : term;
        const Product product = *Product::Of(PastMoves(whole));
        Instructions stacks;
        for (Instruction* side : product.sides)
          stacks.push_back(Moved(side,
                                 Stacked(PastMoves(side), Counter(), trips_),
                                 /*is_stacked=*/true));
        Instruction* all =
            product.OverTrips(loop_.loop(), stacks, {true, true});
        all = Moved(whole, all, /*is_stacked=*/false);
        if (is_slice)
          all = Add(all, term->CloneWithNewOperands(term->shape(), {all}));
        sum = MakeBinaryHlo(Op::kAdd, sum, all).value();
      }
      return sum;
    });
  }

  absl::Status WriteAfter(const RowOutput& output) {
    Instruction *update = output.update, *index = update->mutable_operand(2);
    const int64_t element = update->operand(0)->tuple_index(),
                  rows = DimsOf(update)[0];
    const Product product = *Product::Of(output.product.result);
    Instruction* varying = product.sides[output.varying];
    Instruction* all =
        WithInvariant(product, output.varying,
                      Moved(varying, Stacked(PastMoves(varying), index, rows),
                            /*is_stacked=*/true));
    all = Reshape(Moved(update->mutable_operand(1), all, /*is_stacked=*/true),
                  DimsOf(update));
    Instruction* is_written =
        Stacked(xla::MakeR0ConstantHlo(update->parent(), true), index, rows);
    ABSL_RETURN_IF_ERROR(
        loop_.next()->ReplaceOperandWith(element, update->mutable_operand(0)));
    return loop_.ChangeAfter(element, [&](Instruction* start) {
      return xla::MakeSelectHlo(
                 MakeBroadcastHlo(is_written, {0}, DimsOf(update)), all, start)
          .value();
    });
  }

  absl::Status MultiplyBefore(const Product& product, int side) {
    Instruction* row = PastMoves(product.sides[side]);
    Instruction* rows = loop_.Before(row->mutable_operand(0));
    rows = Reshape(rows, WithFirst(DimsOf(rows)[0], DimsOf(row)));
    Instruction* all = WithInvariant(
        product, side, Moved(product.sides[side], rows, /*is_stacked=*/true));
    return product.result->ReplaceAllUsesWith(
        Row(loop_.Carry(all), row->mutable_operand(1), DimsOf(product.result)));
  }

  absl::Status TransposeBefore(Instruction* dot) {
    xla::DotDimensionNumbers numbers = dot->dot_dimension_numbers();
    Instruction* weights = loop_.Before(dot->mutable_operand(1));
    if (numbers.rhs_contracting_dimensions(0) == 1)
      weights = Transpose(weights, {1, 0});
    numbers.set_rhs_contracting_dimensions(0, 0);
    return dot->ReplaceAllUsesWith(
        Add(dot, Instruction::CreateDot(dot->shape(), dot->mutable_operand(0),
                                        loop_.Carry(Barrier(weights)), numbers,
                                        dot->precision_config())));
  }

  Instruction* WithInvariant(const Product& product, int side,
                             Instruction* stack) const {
    Instructions arrays(2, stack);
    arrays[1 - side] = loop_.Before(product.sides[1 - side]);
    return product.OverTrips(loop_.loop(), arrays, {side == 0, side == 1});
  }

  const OpenLoop loop_;
  const int64_t trips_;
  Instruction* counter_ = nullptr;
  absl::flat_hash_map<std::pair<Instruction*, Instruction*>, Instruction*>
      stacks_;
};

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, IsPlainLoop)) {
    const std::optional<OpenLoop> loop = OpenLoop::Of(x);
    const double trips = CountedTrips(*x).value_or(0);
    if (!loop.has_value() || trips < kLeastTrips || trips > INT32_MAX) continue;
    MovableProducts work = FindMovableProducts(*loop, trips);
    // The count above reads only the test.
    if (work.all.empty() ||
        xla::ComputeWhileLoopTripCount(x, kLeastTrips) != trips)
      continue;
    sites.push_back({.anchor = x,
                     .region = work.all,
                     .length = trips,
                     .needs_all_trips = true,
                     .details = work});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  return Hoister(*OpenLoop::Of(site.anchor), site.length)
      .Run(std::any_cast<const MovableProducts&>(site.details));
}

}  // namespace

const Rewrite kHoistDots = {
    .name = "hoist-dots",
    .where = "a scan with products of its inputs, outputs or gradients",
    .help = "move products out of a loop, as large dots before and after it",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kLoopWork,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kWhile>,
    .needs_simplifying = true,
    .often_gains = true,
};

}  // namespace xla_ml
