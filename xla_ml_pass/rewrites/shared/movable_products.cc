#include "xla_ml_pass/rewrites/shared/movable_products.h"

namespace xla_ml {
namespace {

constexpr auto kMoves = xla::HloPredicateIsOp<Op::kReshape, Op::kTranspose>;

// The product that `x` is a move of, if nothing else needs any of that.
std::optional<Product> OnlyProduct(Instruction* x) {
  if (x->user_count() != 1 || absl::c_count(x->users()[0]->operands(), x) != 1)
    return std::nullopt;
  return kMoves(x) ? OnlyProduct(x->mutable_operand(0)) : Product::Of(x);
}

// The same, or a slice of a product that is only read in slices, as when the
// weights of several gates were joined for it.
std::optional<Product> AddedProduct(Instruction* x) {
  constexpr auto kIsSlice = xla::HloPredicateIsOp<Op::kSlice>;
  if (!kIsSlice(x) || x->user_count() != 1) return OnlyProduct(x);
  Instruction* whole = x->mutable_operand(0);
  return absl::c_all_of(whole->users(), kIsSlice)
             ? Product::Of(PastMoves(whole))
             : std::nullopt;
}

bool IsRowOf(const Instruction* row, const Instruction* array) {
  return !DimsOf(row).empty() && DimsOf(row)[0] == 1 &&
         Without(DimsOf(row), 0) == Without(DimsOf(array), 0);
}

class Finder {
 public:
  Finder(OpenLoop loop, int64_t trips) : loop_(loop), trips_(trips) {}

  MovableProducts Run() {
    for (int64_t i = 0; i < loop_.next()->operand_count(); ++i) {
      Instruction* x = loop_.next()->mutable_operand(i);
      if (!IsOnlyReadOnce(x) || loop_.IsTested(i)) continue;
      FindTotal(x, i);
      FindOutput(x, i);
    }
    for (Instruction* x :
         loop_.loop()->while_body()->MakeInstructionPostOrder()) {
      if (x->opcode() != Op::kDot || absl::c_linear_search(work_.all, x))
        continue;
      const std::optional<Product> product = Product::Of(x);
      if (product.has_value() && !FindInput(*product) && ReadsTransposed(x)) {
        work_.transposing.push_back(x);
        work_.all.push_back(x);
      }
    }
    return work_;
  }

 private:
  static bool IsOnlyReadOnce(const Instruction* x) {
    return x->user_count() == 1 &&
           absl::c_count(x->users()[0]->operands(), x) == 1;
  }

  bool IsOnlyReader(const Instruction* x, int64_t index) const {
    return loop_.IsElement(x, index) && IsOnlyReadOnce(x) &&
           absl::c_count_if(x->operand(0)->users(), [&](auto* other) {
             return other->tuple_index() == index;
           }) == 1;
  }

  bool HasAboutTripsRows(const Instruction* array) const {
    return DimsOf(array)[0] >= trips_ - 1 && DimsOf(array)[0] <= trips_ + 1;
  }

  void AddTerms(Instruction* x, RunningTotal& total) {
    const std::optional<Product> product = AddedProduct(x);
    if (x->opcode() == Op::kAdd && IsOnlyReadOnce(x)) {
      for (Instruction* term : x->operands()) AddTerms(term, total);
      return;
    }
    // Or keeping its sides would cost more than adding it.
    const bool is_large =
        product && 2 * Size(product->result) >=
                       Size(product->sides[0]) + Size(product->sides[1]);
    (is_large ? total.products : total.others).push_back(x);
  }

  void FindTotal(Instruction* sum, int64_t index) {
    RunningTotal total{index, {}, {}};
    AddTerms(sum, total);
    if (total.products.empty() || absl::c_none_of(total.others, [&](auto* x) {
          return IsOnlyReader(x, index);
        }))
      return;
    for (Instruction* term : total.products) {
      Instruction* product = AddedProduct(term)->result;
      if (!absl::c_linear_search(work_.all, product))
        work_.all.push_back(product);
    }
    work_.totals.push_back(std::move(total));
  }

  void FindOutput(Instruction* update, int64_t index) {
    if (update->opcode() != Op::kDynamicUpdateSlice ||
        !IsOnlyReader(update->operand(0), index) ||
        !IsRowOf(update->operand(1), update) || !HasAboutTripsRows(update)) {
      return;
    }
    const std::optional<Product> product =
        OnlyProduct(update->mutable_operand(1));
    if (!product.has_value() || product->result->opcode() != Op::kDot) return;
    for (int side : {0, 1}) {
      if (!loop_.IsInvariant(product->sides[1 - side])) continue;
      work_.outputs.push_back({update, *product, side});
      work_.all.push_back(product->result);
      return;
    }
  }

  bool FindInput(const Product& product) {
    for (int side : {0, 1}) {
      const Instruction* row = PastMoves(product.sides[side]);
      if (row->opcode() == Op::kDynamicSlice &&
          loop_.IsInvariant(row->operand(0)) && IsRowOf(row, row->operand(0)) &&
          HasAboutTripsRows(row->operand(0)) &&
          loop_.IsInvariant(product.sides[1 - side])) {
        work_.inputs.push_back({product, side});
        work_.all.push_back(product.result);
        return true;
      }
    }
    return false;
  }

  // XLA would fold the transpose into the dot, whose library then makes it
  // anew.
  bool ReadsTransposed(const Instruction* dot) const {
    const Instruction* weights = dot->operand(1);
    const xla::DotDimensionNumbers& numbers = dot->dot_dimension_numbers();
    return DimsOf(dot->operand(0)).size() == 2 && DimsOf(weights).size() == 2 &&
           loop_.IsInvariant(weights) &&
           numbers.rhs_batch_dimensions().empty() &&
           numbers.rhs_contracting_dimensions_size() == 1 &&
           (numbers.rhs_contracting_dimensions(0) == 1) !=
               (weights->opcode() == Op::kTranspose);
  }

  const OpenLoop loop_;
  const int64_t trips_;
  MovableProducts work_;
};

}  // namespace

MovableProducts FindMovableProducts(OpenLoop loop, int64_t trips) {
  return Finder(loop, trips).Run();
}

Instruction* PastMoves(Instruction* x) {
  return kMoves(x) ? PastMoves(x->mutable_operand(0)) : x;
}

}  // namespace xla_ml
