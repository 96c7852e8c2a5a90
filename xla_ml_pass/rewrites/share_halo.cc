#include "xla_ml_pass/rewrites/share_halo.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/rewrites/shared/kernel_call.h"

namespace xla_ml {
namespace {

constexpr int64_t kShortestRow = 16;
// The neighbours are at most this part of a row.
constexpr int64_t kThinness = 4;

// What lies beyond one end of the rows: a stretch of the array, or a number.
struct Edge {
  int64_t length = 0;
  int64_t start = 0;
  Instruction* number = nullptr;
};

// edges[0], array[..., first:last], edges[1].
struct Shift {
  Instruction* result;
  Instruction* array;
  int64_t first, last;
  std::array<Edge, 2> edges;
  // Which operand of the result is the array, or else this slice of it.
  int64_t place = 0;
  const Instruction* slice = nullptr;
};

// The array that `x` is a stretch of along `axis`, and where that starts.
std::pair<Instruction*, int64_t> Stretch(Instruction* x, int64_t axis) {
  const bool is_stretch =
      x->opcode() == Op::kSlice && x->slice_strides(axis) == 1 &&
      Without(DimsOf(x), axis) == Without(DimsOf(x->operand(0)), axis);
  return is_stretch ? std::pair(x->mutable_operand(0), x->slice_starts(axis))
                    : std::pair(x, int64_t{0});
}

std::optional<Shift> OfConcatenation(Instruction* x, int64_t axis) {
  const Instructions parts(x->operands().begin(), x->operands().end());
  const int64_t middle = absl::c_find(parts, Largest(parts)) - parts.begin();
  const auto [array, first] = Stretch(parts[middle], axis);
  Shift shift{x, array, first, first + DimsOf(parts[middle])[axis], {}, middle};
  for (int64_t i = 0; i < x->operand_count(); ++i) {
    if (i == middle) continue;
    Edge& edge = shift.edges[i > middle];
    const auto [source, start] = Stretch(parts[i], axis);
    const bool is_number = source->opcode() == Op::kBroadcast &&
                           DimsOf(source->operand(0)).empty();
    if (edge.length > 0 || (source != array && !is_number)) return std::nullopt;
    edge = {DimsOf(parts[i])[axis], is_number ? 0 : start,
            is_number ? source->mutable_operand(0) : nullptr};
  }
  return shift;
}

std::optional<Shift> OfPad(Instruction* x, int64_t axis) {
  const auto& padding = x->padding_config().dimensions(axis);
  if (padding.interior_padding() > 0 || padding.edge_padding_low() < 0 ||
      padding.edge_padding_high() < 0)
    return std::nullopt;
  const auto [array, first] = Stretch(x->mutable_operand(0), axis);
  Instruction* number = x->mutable_operand(1);
  return Shift{x,
               array,
               first,
               first + DimsOf(x->operand(0))[axis],
               {{{padding.edge_padding_low(), 0, number},
                 {padding.edge_padding_high(), 0, number}}}};
}

std::optional<Shift> ShiftOf(Instruction* x) {
  const int64_t axis = MinorAxis(x);
  if (axis < 0 || Size(x) == 0 || IsNarrowFloat(x)) return std::nullopt;
  std::optional<Shift> shift;
  if (x->opcode() == Op::kConcatenate && x->concatenate_dimension() == axis)
    shift = OfConcatenation(x, axis);
  if (x->opcode() == Op::kPad) shift = OfPad(x, axis);
  if (!shift.has_value()) return shift;
  if (x->operand(shift->place) != shift->array)
    shift->slice = x->operand(shift->place);
  const int64_t row = DimsOf(shift->array)[axis],
                before = shift->edges[0].length, after = shift->edges[1].length;
  const auto is_constant = [](const Edge& edge) {
    return !edge.number || edge.number->IsConstant();
  };
  if (before + after == 0 ||
      row < std::max(kShortestRow, kThinness * (before + after)) ||
      2 * (shift->last - shift->first) < row ||
      (before > 0 && shift->first > 0) || (after > 0 && shift->last < row) ||
      !absl::c_all_of(shift->edges, is_constant)) {
    return std::nullopt;
  }
  return shift;
}

// Grows `shared` to hold `edge` too, if they agree where they overlap.
bool Merge(Edge& shared, const Edge& edge, bool is_after) {
  const auto inner_end = [&](const Edge& own) {
    return own.number || is_after ? own.start : own.start + own.length;
  };
  if (shared.length > 0 && edge.length > 0 &&
      (shared.number != edge.number || inner_end(shared) != inner_end(edge)))
    return false;
  if (edge.length > shared.length) shared = edge;
  return true;
}

struct Halo {
  std::array<Edge, 2> edges;
  std::vector<Shift> shifts;

  bool Takes(const Shift& shift) {
    std::array<Edge, 2> grown = edges;
    if (!Merge(grown[0], shift.edges[0], false) ||
        !Merge(grown[1], shift.edges[1], true))
      return false;
    edges = grown;
    shifts.push_back(shift);
    return true;
  }
};

std::vector<Site> Find(const Scene& scene) {
  absl::flat_hash_map<std::pair<const Instruction*, int64_t>, std::vector<Halo>>
      halos;
  for (Instruction* x : Within(*scene.module.entry_computation())) {
    const std::optional<Shift> shift = ShiftOf(x);
    if (!shift.has_value()) continue;
    std::vector<Halo>& own = halos[{shift->array, MinorAxis(x)}];
    size_t i = 0;
    while (i < own.size() && !own[i].Takes(*shift)) ++i;
    if (i == own.size()) own.emplace_back().Takes(*shift);
  }
  std::vector<Site> sites;
  for (const auto& [array, own] : halos) {
    for (const Halo& halo : own) {
      Site site{.anchor = halo.shifts[0].result,
                .length = 1.0 * halo.shifts.size(),
                .slows_users = true,
                .details = halo};
      for (const Shift& shift : halo.shifts) {
        site.region.push_back(shift.result);
        absl::c_copy_if(shift.result->operands(),
                        std::back_inserter(site.region),
                        xla::HloPredicateIsOp<Op::kSlice>);
      }
      sites.push_back(std::move(site));
    }
  }
  return sites;
}

Instruction* Cut(Instruction* x, int64_t axis, int64_t start, int64_t length) {
  Dims starts(DimsOf(x).size()), limits = DimsOf(x);
  starts[axis] = start;
  limits[axis] = start + length;
  return MakeSliceHlo(x, starts, limits, Dims(starts.size(), 1)).value();
}

// In a kernel of its own, where nothing can fuse with the concatenation, and so
// XLA copies whole rows.
Instruction* Surround(Instruction* x, int64_t axis,
                      const std::array<Edge, 2>& edges) {
  Instructions members, parts;
  for (int side : {0, 1}) {
    const Edge& edge = edges[side];
    if (side == 1) parts.push_back(x);
    if (edge.length == 0) continue;
    Dims dims = DimsOf(x);
    dims[axis] = edge.length;
    members.push_back(edge.number ? MakeBroadcastHlo(edge.number, {}, dims)
                                  : Cut(x, axis, edge.start, edge.length));
    parts.push_back(members.emplace_back(Barrier(members.back())));
  }
  members.push_back(xla::MakeConcatHlo(parts, axis).value());
  return Outline(members, {members.back()}).results[0];
}

// Not if an earlier site took that slice for an array of its own.
bool Stands(const Site& site) {
  const Shift& shift = std::any_cast<const Halo&>(site.details).shifts[0];
  return !shift.slice || site.anchor->operand(shift.place) == shift.slice;
}

absl::Status Build(const Site& site) {
  const Halo& halo = std::any_cast<const Halo&>(site.details);
  const int64_t axis = MinorAxis(site.anchor);
  // An earlier site may have replaced the array, but not how it is read.
  Instruction* array = site.anchor->mutable_operand(halo.shifts[0].place);
  if (halo.shifts[0].slice != nullptr) array = array->mutable_operand(0);
  Instruction* kept = Barrier(array);
  ABSL_RETURN_IF_ERROR(array->ReplaceAllUsesWith(kept));
  Instruction* whole = Surround(kept, axis, halo.edges);
  // Then a loop can write the next array over this one.
  Instructions readers;
  absl::c_copy_if(kept->users(), std::back_inserter(readers), IsFusible);
  ABSL_RETURN_IF_ERROR(kept->ReplaceUsesWith(
      readers, Cut(whole, axis, halo.edges[0].length, DimsOf(kept)[axis])));
  for (const Shift& shift : halo.shifts) {
    const int64_t before = shift.edges[0].length;
    Instruction* part =
        Cut(whole, axis, halo.edges[0].length + shift.first - before,
            DimsOf(shift.result)[axis]);
    if (shift.result->opcode() == Op::kPad) {
      xla::PaddingConfig others = shift.result->padding_config();
      others.mutable_dimensions(axis)->Clear();
      part = MakePadHlo(part, shift.result->mutable_operand(1), others).value();
    }
    ABSL_RETURN_IF_ERROR(shift.result->ReplaceAllUsesWith(part));
  }
  return absl::OkStatus();
}

}  // namespace

const Rewrite kShareHalo = {
    .name = "share-halo",
    .where = "the rolls and pads of an array along its last axis",
    .help =
        "copy an array once with its neighbours, and read its shifts from that",
    .may_change = Numerics::kFusedMultiplyAdd,
    .kind = SiteKind::kShifts,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kConcatenate, Op::kPad>,
    .stands = Stands,
    .needs_simplifying = true,
    .outlines = true,
};

}  // namespace xla_ml
