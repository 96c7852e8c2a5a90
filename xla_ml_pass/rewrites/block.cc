#include "xla_ml_pass/rewrites/block.h"

#include <map>

#include "absl/status/status_macros.h"
#include "xla_ml_pass/analysis/matches.h"
#include "xla_ml_pass/rewrites/shared/block_loop.h"

namespace xla_ml {
namespace {

constexpr int64_t kLeastLargeElements = 16 << 10;
// An array counts as large down to this fraction of its computation's largest.
constexpr int64_t kLargeFraction = 32;
// A block's few arrays should stay in the second-level cache.
constexpr int64_t kBlockElements = 32 << 10;
constexpr int64_t kLeastRows = 16;

using Set = absl::flat_hash_set<const Instruction*>;

std::optional<Exit> ExitAlong(Instruction* x, const Set& large, int64_t& rows) {
  const int side = large.contains(x->operand(0)) ? 0 : 1;
  const Dims dims = DimsOf(x->operand(side));
  const int64_t axis =
      absl::c_find_if(dims, [](int64_t n) { return n >= kLeastRows; }) -
      dims.begin();
  if (axis == static_cast<int64_t>(dims.size()) || dims[axis] > INT32_MAX)
    return std::nullopt;
  rows = dims[axis];
  const bool is_dot = x->opcode() == Op::kDot;
  const int64_t result_axis =
      (is_dot ? ResultAxes(x, side) : ResultAxes(x))[axis];
  if (result_axis != kWhole)
    return Exit{x, *OperandAxes(x, result_axis), result_axis};
  if (IsNarrowFloat(x) ||
      Size(x->operand(side)) > kLongestF32Sequence * kBlockElements) {
    return std::nullopt;
  }
  if (!is_dot) return Exit{x, {axis, kWhole}, kWhole};
  const xla::DotDimensionNumbers& numbers = x->dot_dimension_numbers();
  if (numbers.lhs_contracting_dimensions_size() != 1 ||
      x->shape().element_type() == xla::PRED) {
    return std::nullopt;
  }
  return Exit{x,
              {numbers.lhs_contracting_dimensions(0),
               numbers.rhs_contracting_dimensions(0)},
              kWhole};
}

// Keyed by how many exits lie on a path before them, and by their rows.
using Stages = std::map<std::pair<int, int64_t>, std::vector<Exit>>;

struct Blocking {
  Stages stages;
  Set part;  // What is computed in blocks.
};

void FindIn(const xla::HloComputation& computation,
            const std::vector<Match>& matches, std::vector<Site>& sites) {
  const Instructions order = computation.MakeInstructionPostOrder();
  int64_t largest = 0;
  for (const Instruction* x : order)
    largest = std::max(largest, CanBlock(x) * Size(x));
  const int64_t least = std::max(kLeastLargeElements, largest / kLargeFraction);
  Set large, exits;
  absl::flat_hash_map<const Instruction*, int> depths;
  for (const Instruction* x : order) {
    int depth = 0;
    bool reads_large = false;
    for (const Instruction* operand : x->operands()) {
      depth = std::max(depth, depths[operand] + exits.contains(operand));
      reads_large |= large.contains(operand);
    }
    depths[x] = depth;
    if (!CanBlock(x)) continue;
    if (Size(x) >= least) {
      large.insert(x);
    } else if (reads_large && Size(x) > 0 &&
               xla::HloPredicateIsOp<Op::kReduce, Op::kDot>(x)) {
      exits.insert(x);
    }
  }

  Set seen;
  for (Instruction* first : order) {
    if (!exits.contains(first) || !seen.insert(first).second) continue;
    Instructions region = {first};
    Set part;
    Stages stages;
    for (size_t i = 0; i < region.size(); ++i) {
      Instruction* x = region[i];
      int64_t rows = 0;
      if (large.contains(x)) {
        part.insert(x);
        for (Instruction* user : x->users()) {
          if ((large.contains(user) || exits.contains(user)) &&
              seen.insert(user).second) {
            region.push_back(user);
          }
        }
      } else if (const std::optional<Exit> exit = ExitAlong(x, large, rows)) {
        stages[{depths[x], rows}].push_back(*exit);
      }
      for (Instruction* operand : x->operands()) {
        if (large.contains(operand) && seen.insert(operand).second)
          region.push_back(operand);
      }
    }
    const auto is_copied = [&](const Instruction* x) {
      return part.contains(x);
    };
    if (stages.empty() || PartsAMatch(matches, is_copied)) continue;
    sites.push_back({.anchor = first,
                     .region = std::move(region),
                     .length = 1.0 * stages.size(),
                     .serializes = true,
                     .details = Blocking{stages, part}});
  }
}

std::vector<Site> Find(const Scene& scene) {
  const std::vector<Match> matches = FindMatches(scene.module);
  std::vector<Site> sites;
  for (const auto* body : Bodies(scene.module)) FindIn(*body, matches, sites);
  return sites;
}

absl::Status Build(const Site& site) {
  const auto& blocking = std::any_cast<const Blocking&>(site.details);
  const auto follow = [&](const Instruction* x, int64_t axis) {
    return blocking.part.contains(x) ? OperandAxes(x, axis) : std::nullopt;
  };
  int64_t largest = 1;
  for (const Instruction* x : blocking.part)
    largest = std::max(largest, Size(x));
  for (const auto& [key, exits] : blocking.stages) {
    const int64_t rows = key.second;
    const int64_t block =
        std::clamp<int64_t>(kBlockElements * rows / largest, 1, rows / 2);
    ABSL_RETURN_IF_ERROR(RunInBlocks(exits, rows, block, follow));
  }
  return absl::OkStatus();
}

}  // namespace

const Rewrite kBlock = {
    .name = "block",
    .where = "large temporaries that end in reductions or dots",
    .help = "reduce large temporaries a block of rows at a time",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kTemporaries,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kReduce, Op::kDot>,
    .serializes = Always,
};

}  // namespace xla_ml
