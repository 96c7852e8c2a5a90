#include "xla_ml_pass/rewrites/block_scatter.h"

#include "xla_ml_pass/analysis/matches.h"
#include "xla_ml_pass/analysis/part_axes.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/rewrites/shared/block_loop.h"

namespace xla_ml {
namespace {

constexpr int64_t kBlockElements = 16 << 10;
constexpr int64_t kLeastBlocks = 4;

using Set = absl::flat_hash_set<const Instruction*>;

// Whether it adds up, or the like, rows of updates that each have their index.
bool CombinesRows(const Instruction* x) {
  if (x->opcode() != Op::kScatter || !x->shape().IsArray() || IsNarrowFloat(x))
    return false;
  const xla::ScatterDimensionNumbers& numbers = x->scatter_dimension_numbers();
  const Instruction* combiner = x->to_apply()->root_instruction();
  return xla::HloPredicateIsOp<Op::kAdd, Op::kMultiply, Op::kMaximum,
                               Op::kMinimum>(combiner) &&
         absl::c_all_of(combiner->operands(),
                        xla::HloPredicateIsOp<Op::kParameter>) &&
         combiner->operand(0) != combiner->operand(1) &&
         numbers.input_batching_dims().empty() &&
         numbers.index_vector_dim() > 0 &&
         PlaceOf(numbers.update_window_dims(), 0) == kWhole &&
         Size(x->operand(2)) >= kLeastBlocks * kBlockElements &&
         Size(x->operand(2)) <= INT32_MAX &&
         DimsOf(x->operand(2))[0] >= kLeastBlocks;
}

int64_t Rows(const Instruction* scatter) {
  return DimsOf(scatter->operand(2))[0];
}

// What others need too is computed again only if that is cheap.
std::optional<Dims> AxesInBlock(const Instruction* x, int64_t axis,
                                int64_t rows) {
  const Kind kind = KindOf(*x);
  if (!IsFusible(x) ||
      (x->user_count() > 1 && kind != kElementwise && kind != kView))
    return std::nullopt;
  return PartAxes(x, axis, rows);
}

void AddProducers(Instruction* x, int64_t axis, int64_t rows, Set& seen,
                  Instructions& found) {
  const std::optional<Dims> axes =
      axis == kWhole ? std::nullopt : AxesInBlock(x, axis, rows);
  if (!axes.has_value() || !seen.insert(x).second) return;
  found.push_back(x);
  for (int64_t i = 0; i < x->operand_count(); ++i)
    AddProducers(x->mutable_operand(i), (*axes)[i], rows, seen, found);
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  const Instructions scatters = Matching(scene.module, CombinesRows);
  const std::vector<Match> matches =
      scatters.empty() ? std::vector<Match>() : FindMatches(scene.module);
  for (Instruction* x : scatters) {
    Set part;
    Instructions region = {x};
    for (int place : {1, 2})
      AddProducers(x->mutable_operand(place), 0, Rows(x), part, region);
    if (part.empty() ||
        PartsAMatch(matches, [&](auto* other) { return part.contains(other); }))
      continue;
    sites.push_back({.anchor = x,
                     .region = region,
                     .length = 1.0 * Rows(x),
                     .serializes = true,
                     .details = part});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* x = site.anchor;
  const Set& part = std::any_cast<const Set&>(site.details);
  const int64_t rows = Rows(x);
  const int64_t block =
      std::max<int64_t>(kBlockElements * rows / Size(x->operand(2)), 1);
  return RunInBlocks({{x, {kWhole, 0, 0}, kWhole}}, rows, block,
                     [&](const Instruction* other, int64_t axis) {
                       return part.contains(other) ? PartAxes(other, axis, rows)
                                                   : std::nullopt;
                     });
}

}  // namespace

const Rewrite kBlockScatter = {
    .name = "block-scatter",
    .where = "a scatter that adds up many updates",
    .help = "compute a scatter's updates a block at a time",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kTemporaries,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kScatter>,
    .serializes = Always,
};

}  // namespace xla_ml
