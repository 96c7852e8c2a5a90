#include "xla_ml_pass/rewrites/shared/small_matrices.h"

#include "xla/hlo/builder/lib/math.h"
#include "xla/permutation_util.h"

namespace xla_ml {
namespace {

using xla::Select;
using Vector = std::vector<XlaOp>;

// The leading axes of a call's operand.
class Batch {
 public:
  explicit Batch(XlaOp matrices) : dims_(DimsOf(matrices)) {
    dims_.resize(dims_.size() - 2);
    for (int64_t length : dims_) size_ *= length;
  }

  int64_t size() const { return size_; }

  // `order` is of the axes [batch, ...].
  XlaOp Enter(XlaOp x, const Dims& order = {1, 2, 0}) const {
    Dims dims = DimsOf(x);
    dims.erase(dims.begin(), dims.begin() + dims_.size());
    dims.insert(dims.begin(), size_);
    return Barrier(xla::Transpose(xla::Reshape(x, dims), order));
  }

  // `order` brings the batch to the front.
  XlaOp Leave(XlaOp x, const Dims& order = {2, 0, 1}) const {
    x = xla::Transpose(Barrier(x), order);
    Dims dims = Without(DimsOf(x), 0);
    dims.insert(dims.begin(), dims_.begin(), dims_.end());
    return xla::Reshape(x, dims);
  }

 private:
  Dims dims_;
  int64_t size_ = 1;
};

XlaOp Spread(XlaOp x, XlaOp like, const Dims& axes) {
  return xla::BroadcastInDim(x, DimsOf(like), axes);
}
// A number for each matrix, over a vector or a matrix of it.
XlaOp Each(XlaOp number, XlaOp like) {
  return Spread(number, like, {static_cast<int64_t>(DimsOf(like).size()) - 1});
}
XlaOp InEachRow(XlaOp row, XlaOp matrix) { return Spread(row, matrix, {1, 2}); }
XlaOp InEachColumn(XlaOp column, XlaOp matrix) {
  return Spread(column, matrix, {0, 2});
}

XlaOp Integers(XlaOp like, int32_t value) {
  return xla::Broadcast(xla::ConstantR0(like.builder(), value), DimsOf(like));
}

// LAPACK's `info`.
XlaOp FirstFailure(const Vector& failures) {
  XlaOp first = Integers(failures[0], 0);
  for (int32_t j = failures.size(); j > 0; --j)
    first = Select(failures[j - 1], Integers(first, j), first);
  return first;
}

// The first row from `j` on whose entry in `column` is largest.
XlaOp PivotRow(XlaOp column, int32_t j) {
  XlaOp largest = xla::Abs(Pick(column, 0, j)), row = Integers(largest, j);
  for (int32_t i = j + 1; i < DimsOf(column)[0]; ++i) {
    const XlaOp size = xla::Abs(Pick(column, 0, i)),
                is_larger = xla::Gt(size, largest);
    row = Select(is_larger, Integers(row, i), row);
    largest = Select(is_larger, size, largest);
  }
  return Barrier(row);
}

// (I - scale v v') x, where `v` is 0 above row `j`, 1 there, and `below` below.
XlaOp Reflect(XlaOp x, XlaOp below, XlaOp scale, int64_t j) {
  XlaOp weights = Pick(x, 0, j);
  for (int64_t i = j + 1; i < DimsOf(x)[0]; ++i)
    weights = weights + Pick(x, 0, i) * Each(Pick(below, 0, i), weights);
  const XlaOp step = InEachRow(Barrier(weights * Each(scale, weights)), x);
  const XlaOp row = Places(x, 0);
  const XlaOp moved = x - Select(row == j, step, step * InEachColumn(below, x));
  return Select((row < j) | (Each(scale, x) == 0), x, moved);
}

}  // namespace

XlaOp CholeskyFactor(XlaOp a, bool is_lower) {
  const Batch batch(a);
  const XlaOp input = batch.Enter(a, is_lower ? Dims{2, 1, 0} : Dims{1, 2, 0});
  Vector columns, failures;
  for (int64_t j = 0; j < DimsOf(input)[0]; ++j) {
    const XlaOp given = Pick(input, 0, j), row = Places(given, 0);
    XlaOp rest = given;
    for (XlaOp column : columns)
      rest = rest - column * Each(Pick(column, 0, j), column);
    rest = Barrier(rest);
    const XlaOp square = Pick(rest, 0, j), root = Each(xla::Sqrt(square), rest);
    failures.push_back(square <= 0);
    columns.push_back(
        Barrier(Select(row > j, rest / root, Select(row == j, root, given))));
  }
  return xla::Tuple(
      a.builder(),
      {batch.Leave(Stack(columns), is_lower ? Dims{2, 1, 0} : Dims{2, 0, 1}),
       batch.Leave(FirstFailure(failures), {0})});
}

XlaOp SolveTriangular(XlaOp a, XlaOp b, Triangle triangle) {
  const Batch batch(a);
  // On the right, it is the transposed system on the left.
  const bool swaps = triangle.is_transposed == triangle.is_on_left;
  const XlaOp matrix = batch.Enter(a, swaps ? Dims{2, 1, 0} : Dims{1, 2, 0});
  const int64_t n = DimsOf(matrix)[0];
  const int64_t unknowns = triangle.is_on_left ? 1 : 2, systems = 3 - unknowns;
  const bool has_more_systems = DimsOf(b).end()[systems - 3] > batch.size();
  const Dims order = has_more_systems ? Dims{unknowns, 0, systems}
                                      : Dims{unknowns, systems, 0};
  const XlaOp sides = batch.Enter(b, order);
  const auto entry = [&](int64_t i, int64_t k, XlaOp like) {
    return Spread(Pick(Pick(matrix, 0, i), 0, k), like,
                  {has_more_systems ? 0 : 1});
  };
  Dims turns(n);
  absl::c_iota(turns, 0);
  if (triangle.is_lower == swaps) absl::c_reverse(turns);
  Vector solved(n);
  for (int64_t i : turns) {
    XlaOp x = Pick(sides, 0, i);
    for (auto k = turns.begin(); *k != i; ++k)
      x = x - entry(i, *k, x) * solved[*k];
    solved[i] = Barrier(triangle.has_unit_diagonal ? x : x / entry(i, i, x));
  }
  return batch.Leave(Stack(solved), xla::InversePermutation(order));
}

XlaOp LuFactors(XlaOp a) {
  const Batch batch(a);
  XlaOp x = batch.Enter(a);
  const Dims dims = DimsOf(x);
  const XlaOp row = Places(x, 0), column = Places(x, 1);
  Vector pivots, failures;
  for (int64_t j = 0; j < std::min(dims[0], dims[1]); ++j) {
    const XlaOp place = PivotRow(Pick(x, 1, j), j);
    XlaOp top = Pick(x, 0, j);
    const XlaOp swapped =
        Select(xla::Eq(row, Each(place, x)), InEachRow(top, x), x);
    for (int64_t i = j + 1; i < dims[0]; ++i)
      top = Select(Each(place, top) == i, Pick(x, 0, i), top);
    top = Barrier(top);
    const XlaOp pivot = Pick(top, 0, j), below = Pick(swapped, 1, j);
    const XlaOp divisor = Each(pivot, below);
    const XlaOp factors =
        InEachColumn(Barrier(Select(divisor == 0, below, below / divisor)), x);
    const XlaOp tops = InEachRow(top, x);
    const XlaOp rest = Select(column > j, swapped - factors * tops,
                              Select(column == j, factors, swapped));
    x = Barrier(Select(row > j, rest, Select(row == j, tops, x)));
    pivots.push_back(place + 1);
    failures.push_back(pivot == 0);
  }
  return xla::Tuple(a.builder(),
                    {batch.Leave(x), batch.Leave(Stack(pivots), {1, 0}),
                     batch.Leave(FirstFailure(failures), {0})});
}

XlaOp QrFactors(XlaOp a) {
  const Batch batch(a);
  XlaOp x = batch.Enter(a);
  const Dims dims = DimsOf(x);
  Vector scales;
  for (int64_t j = 0; j < std::min(dims[0], dims[1]); ++j) {
    const XlaOp given = Pick(x, 1, j), first = Pick(given, 0, j),
                zero = xla::ZerosLike(first);
    XlaOp largest_below = zero, squares = zero;
    for (int64_t i = j + 1; i < dims[0]; ++i)
      largest_below = xla::Max(largest_below, xla::Abs(Pick(given, 0, i)));
    largest_below = Barrier(largest_below);
    // The squares of the entries themselves could overflow.
    const XlaOp unit = xla::Max(largest_below, xla::Abs(first));
    const XlaOp scaled = Barrier(given / Each(unit, given));
    for (int64_t i = j; i < dims[0]; ++i)
      squares = squares + xla::Square(Pick(scaled, 0, i));
    const XlaOp length = unit * xla::Sqrt(squares),
                is_done = largest_below == 0;
    const XlaOp is_negative = xla::LtTotalOrder(first, zero);
    const XlaOp diagonal = Barrier(Select(is_negative, length, -length));
    scales.push_back(
        Barrier(Select(is_done, zero, (diagonal - first) / diagonal)));
    const XlaOp row = Places(given, 0);
    const XlaOp reflector =
        Barrier(Select((row < j) | Each(is_done, given), given,
                       Select(row == j, Each(diagonal, given),
                              given / Each(first - diagonal, given))));
    const XlaOp column = Places(x, 1);
    x = Barrier(Select(column > j, Reflect(x, reflector, scales.back(), j),
                       Select(column == j, InEachColumn(reflector, x), x)));
  }
  return xla::Tuple(a.builder(),
                    {batch.Leave(x), batch.Leave(Stack(scales), {1, 0})});
}

XlaOp ProductOfReflectors(XlaOp reflectors, XlaOp scales) {
  const Batch batch(reflectors);
  const XlaOp given = batch.Enter(reflectors), column = Places(given, 1);
  scales = batch.Enter(scales, {1, 0});
  XlaOp x =
      xla::ConvertElementType(xla::Eq(Places(given, 0), column), TypeOf(given));
  for (int64_t j = DimsOf(scales)[0]; j-- > 0;)
    x = Barrier(Select(column < j, x,
                       Reflect(x, Pick(given, 1, j), Pick(scales, 0, j), j)));
  return batch.Leave(x);
}

}  // namespace xla_ml
