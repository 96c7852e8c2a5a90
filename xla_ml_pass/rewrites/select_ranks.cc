#include "xla_ml_pass/rewrites/select_ranks.h"

#include "absl/numeric/bits.h"
#include "absl/status/status_macros.h"
#include "xla/hlo/builder/lib/arithmetic.h"
#include "xla/hlo/builder/lib/slicing.h"
#include "xla/permutation_util.h"
#include "xla_ml_pass/rewrites/shared/formula.h"
#include "xla_ml_pass/rewrites/shared/sort_keys.h"

namespace xla_ml {
namespace {

constexpr int64_t kShortestRow = 256;
constexpr int64_t kMostRanks = 12;
constexpr int kLongestDigit = 12;

// How many ranks `user` reads of the sort; nothing if that is not plain.
std::optional<int64_t> RanksRead(const Instruction* user,
                                 const Instruction* sort) {
  const int64_t axis = sort->dimensions(0);
  if (absl::c_count(user->operands(), sort) != 1 || user->operand(0) != sort)
    return std::nullopt;
  if (xla::HloPredicateIsOp<Op::kSlice, Op::kDynamicSlice>(user))
    return DimsOf(user)[axis];
  if (user->opcode() != Op::kGather) return std::nullopt;
  const xla::GatherDimensionNumbers& numbers = user->gather_dimension_numbers();
  if (numbers.start_index_map_size() != 1 ||
      numbers.start_index_map(0) != axis ||
      user->gather_slice_sizes()[axis] != 1)
    return std::nullopt;
  return Size(user->operand(1));
}

// A rank may itself come from the sorted array.
bool AreRanksKnownBefore(const Instruction* sort) {
  std::vector<const Instruction*> open(sort->users().begin(),
                                       sort->users().end());
  absl::flat_hash_set<const Instruction*> seen;
  while (!open.empty()) {
    const Instruction* x = open.back();
    open.pop_back();
    for (const Instruction* user : x->users()) {
      if (user->IsUserOf(sort)) return false;
      if (seen.insert(user).second) open.push_back(user);
    }
  }
  return true;
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, SortsByOneKey)) {
    const Instruction* key = ComparedIn(x);
    if (x->IsRoot() || !x->shape().IsArray() ||
        DimsOf(x)[x->dimensions(0)] < kShortestRow || Size(x) == 0 ||
        Size(x) > INT32_MAX / kMostRanks ||
        !(FitsInKey(key) || key->shape().element_type() == xla::F64)) {
      continue;
    }
    int64_t ranks = 0;
    if (!AreRanksKnownBefore(x)) continue;
    for (const Instruction* user : x->users())
      ranks += RanksRead(user, x).value_or(kMostRanks + 1);
    if (ranks > 0 && ranks <= kMostRanks)
      sites.push_back({.anchor = x, .region = {x}, .length = 1.0 * ranks});
  }
  return sites;
}

// The s32 ranks that `user` reads, clamped as it would clamp them.
Instruction* RanksOf(Instruction* user, const Instruction* sort) {
  const int64_t axis = sort->dimensions(0), count = *RanksRead(user, sort),
                length = DimsOf(sort)[axis];
  const bool gathers = user->opcode() == Op::kGather;
  Instructions starts;
  if (user->opcode() != Op::kSlice)
    starts = {user->mutable_operand(gathers ? 1 : axis + 1)};
  // A formula needs an operand, for its builder.
  starts.push_back(xla::MakeR0ConstantHlo<int32_t>(user->parent(), 0));
  return Apply(user, starts, [&](Operands given) {
    const XlaOp steps = xla::Iota(given[0].builder(), xla::S32, count);
    if (given.size() == 1)
      return steps * user->slice_strides(axis) + user->slice_starts(axis);
    const XlaOp start = xla::ConvertElementType(
        given[0], xla::primitive_util::IsUnsignedIntegralType(TypeOf(given[0]))
                      ? xla::U64
                      : xla::S64);
    const XlaOp first = xla::ConvertElementType(
        xla::Clamp(xla::ScalarLike(start, 0), start,
                   xla::ScalarLike(start, length - (gathers ? 1 : count))),
        xla::S32);
    return gathers ? xla::Reshape(first, {count}) : first + steps;
  });
}

// `user`, reading the elements of its ranks from `picked`.
Instruction* Reread(Instruction* user, Instruction* picked, int64_t axis,
                    int32_t first) {
  Instructions operands(user->operands().begin(), user->operands().end());
  operands[0] = picked;
  if (user->opcode() == Op::kSlice) {
    Dims starts = user->slice_starts(), limits = user->slice_limits(),
         strides = user->slice_strides();
    starts[axis] = first;
    limits[axis] = first + DimsOf(user)[axis];
    strides[axis] = 1;
    return MakeSliceHlo(picked, starts, limits, strides).value();
  }
  Instruction*& index = operands[user->opcode() == Op::kGather ? 1 : axis + 1];
  index = Apply(user, {index}, [&](Operands old) {
    return xla::Reshape(
        xla::Iota(old[0].builder(), TypeOf(old[0]), Size(index)) + first,
        DimsOf(index));
  });
  return Add(user, user->CloneWithNewOperands(user->shape(), operands));
}

// How many of each row's `digits` have each value. One out of range has none.
XlaOp Histograms(XlaOp digits, XlaOp counts_it, int32_t bins) {
  const int64_t rows = DimsOf(digits)[0], size = rows * DimsOf(digits)[1];
  const XlaOp places = xla::Select(counts_it, Places(digits, 0) * bins + digits,
                                   xla::FullLike(digits, -1));
  xla::ScatterDimensionNumbers numbers;
  numbers.add_inserted_window_dims(0);
  numbers.add_scatter_dims_to_operand_dims(0);
  numbers.set_index_vector_dim(1);
  const XlaOp counts = xla::Scatter(
      xla::Broadcast(xla::ScalarLike(digits, 0), {rows * bins}),
      xla::Reshape(places, {size, 1}),
      xla::Broadcast(xla::ScalarLike(digits, 1), {size}),
      xla::CreateScalarAddComputation(xla::S32, digits.builder()), numbers);
  return xla::Reshape(counts, {rows, bins});
}

XlaOp InRows(XlaOp x, XlaOp like) {
  return xla::BroadcastInDim(x, DimsOf(like), {0});
}

// Of each row's unsigned `numbers` that are under 2^bits, the one of its
// `rank`, and that rank among those that equal it.
std::pair<XlaOp, XlaOp> SelectRank(XlaOp numbers, int bits, XlaOp rank) {
  const int digit_bits = std::min<int>(
      absl::bit_width<uint64_t>(DimsOf(numbers)[1]) - 3, kLongestDigit);
  const int32_t bins = 1 << digit_bits;
  const xla::PrimitiveType type = TypeOf(numbers);
  const XlaOp zero = xla::ScalarLike(numbers, 0);
  const auto step = [&](XlaOp trip, Operands now) {
    const XlaOp all = now[0], known = now[1], found = now[2], rank = now[3];
    xla::XlaBuilder* builder = trip.builder();
    const XlaOp none = xla::ScalarLike(trip, 0);
    const XlaOp shift = xla::ConvertElementType(
        xla::Max(trip * -digit_bits + (bits - digit_bits), none), type);
    const XlaOp digits = xla::ConvertElementType(
        xla::ShiftRightLogical(all, shift) & (bins - 1), xla::S32);
    const xla::XlaComputation sum =
        xla::CreateScalarAddComputation(xla::S32, builder);
    const XlaOp counts =
        Histograms(digits, xla::Eq(all & known, InRows(found, all)), bins);
    const XlaOp up_to = xla::ReduceWindowWithGeneralPadding(
        counts, none, sum, {1, bins}, {1, 1}, {}, {}, {{0, 0}, {bins - 1, 0}});
    const XlaOp is_before = xla::Le(up_to, InRows(rank, up_to));
    const XlaOp digit = xla::Reduce(
        xla::ConvertElementType(is_before, xla::S32), none, sum, {1});
    const XlaOp before = xla::Reduce(
        xla::Select(is_before, counts, xla::ZerosLike(counts)), none, sum, {1});
    return std::vector{all, known | (xla::ScalarLike(known, bins - 1) << shift),
                       found | (xla::ConvertElementType(digit, type) << shift),
                       rank - before};
  };
  const std::vector<XlaOp> end =
      Repeat(xla::CeilOfRatio(bits, digit_bits),
             {numbers, (~zero << (bits - 1)) << 1,
              xla::Broadcast(zero, DimsOf(rank)), rank},
             step);
  return {end[2], end[3]};
}

// `x`, with only the elements of `ranks` along `axis`.
XlaOp OfRanks(XlaOp x, XlaOp keys, XlaOp ranks, int64_t axis) {
  Dims order(DimsOf(x).size());
  absl::c_iota(order, 0);
  std::swap(order[axis], order.back());
  Dims dims = xla::Permute(DimsOf(x), order);
  const int64_t length = dims.back(), count = DimsOf(ranks)[0];
  const int64_t rows =
      absl::c_accumulate(dims, int64_t{1}, std::multiplies<>()) / length;
  const auto in_rows = [&](XlaOp array) {
    return xla::Reshape(xla::Transpose(array, order), {rows, length});
  };
  const int bits = xla::primitive_util::BitWidth(TypeOf(keys));
  keys =
      xla::BitcastConvertType(in_rows(keys), bits == 64 ? xla::U64 : xla::U32) +
      (uint64_t{1} << (bits - 1));
  keys = xla::Reshape(xla::BroadcastInDim(keys, {rows, count, length}, {0, 2}),
                      {rows * count, length});
  const auto [key, among_equals] = SelectRank(
      keys, bits, xla::Reshape(xla::Broadcast(ranks, {rows}), {rows * count}));
  const XlaOp places = xla::ConvertElementType(Places(keys, 1), xla::U32);
  const XlaOp place =
      SelectRank(xla::Select(xla::Eq(keys, InRows(key, keys)), places,
                             xla::FullLike(places, UINT32_MAX)),
                 absl::bit_width<uint64_t>(length), among_equals)
          .first;
  dims.back() = count;
  const XlaOp picked = xla::TorchGather(
      in_rows(x),
      xla::Reshape(xla::ConvertElementType(place, xla::S32), {rows, count}), 1);
  return xla::Transpose(xla::Reshape(picked, dims), order);
}

absl::Status Build(const Site& site) {
  Instruction* sort = site.anchor;
  const int64_t axis = sort->dimensions(0);
  const Instructions users(sort->users().begin(), sort->users().end());
  Instructions ranks;
  for (Instruction* user : users) ranks.push_back(RanksOf(user, sort));
  Instruction* picked =
      Apply(sort,
            {sort->mutable_operand(0), KeysOf(sort),
             xla::MakeConcatHlo(ranks, 0).value()},
            [&](Operands x) { return OfRanks(x[0], x[1], x[2], axis); });
  for (size_t i = 0, first = 0; i < users.size(); first += Size(ranks[i++]))
    ABSL_RETURN_IF_ERROR(
        users[i]->ReplaceAllUsesWith(Reread(users[i], picked, axis, first)));
  return absl::OkStatus();
}

}  // namespace

const Rewrite kSelectRanks = {
    .name = "select-ranks",
    .where = "a sort of which up to 12 ranks are read",
    .help = "find a median or a quantile by counting digits, with no sort",
    .may_change = Numerics::kFusedMultiplyAdd,
    .kind = SiteKind::kOrderings,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kSort>,
    .needs_simplifying = true,
};

}  // namespace xla_ml
