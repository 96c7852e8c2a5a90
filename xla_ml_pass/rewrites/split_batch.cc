#include "xla_ml_pass/rewrites/split_batch.h"

#include <map>

#include "absl/status/status_macros.h"
#include "xla_ml_pass/analysis/matches.h"
#include "xla_ml_pass/analysis/part_axes.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/rewrites/shared/block_loop.h"

namespace xla_ml {
namespace {

constexpr int64_t kLeastElements = 4096;
constexpr int64_t kMostParts = 8;
// Each stage computes again what the earlier ones dropped.
constexpr size_t kMostStages = 3;

// The operands' axes for each sum that `x` takes.
std::vector<Dims> SummedAxes(const Instruction* x) {
  std::vector<Dims> sums;
  if (Size(x) == 0 || IsNarrowFloat(x)) return sums;
  if (x->opcode() == Op::kReduce && Combiner(x)) {
    for (int64_t axis : x->dimensions()) sums.push_back({axis, kWhole});
  } else if (x->shape().element_type() == xla::PRED) {
    return sums;
  } else if (x->opcode() == Op::kDot && CanBlock(x)) {
    const xla::DotDimensionNumbers& numbers = x->dot_dimension_numbers();
    for (int i = 0; i < numbers.lhs_contracting_dimensions_size(); ++i) {
      sums.push_back({numbers.lhs_contracting_dimensions(i),
                      numbers.rhs_contracting_dimensions(i)});
    }
  } else if (x->opcode() == Op::kConvolution && x->feature_group_count() == 1) {
    const auto& numbers = x->convolution_dimension_numbers();
    sums.push_back({numbers.input_feature_dimension(),
                    numbers.kernel_input_feature_dimension()});
  }
  return sums;
}

// The instructions that share one axis of a seed.
class Batch {
 public:
  Batch(Instruction* seed, int64_t axis, int64_t parts) : parts_(parts) {
    Join(seed, axis);
    for (size_t i = 0; i < region_.size(); ++i) Spread(region_[i]);
  }

  const Instructions& region() const { return region_; }

  // Keyed by how many exits are needed whole on a path before them.
  std::map<int, std::vector<Exit>> Stages(const Instructions& order) const {
    std::map<int, std::vector<Exit>> stages;
    absl::flat_hash_map<const Instruction*, int> depths;
    for (Instruction* x : order) {
      int depth = 0;
      for (int64_t i = 0; i < x->operand_count(); ++i) {
        const Instruction* operand = x->operand(i);
        depth = std::max(
            depth, depths[operand] + (IsComputed(operand) && !ReadsPart(x, i)));
      }
      depths[x] = depth;
      if (IsComputed(x) && IsNeededWhole(x))
        stages[depth].push_back(members_.at(x));
    }
    return stages;
  }

  // Whether each stage that needs it computes its own parts of it.
  bool IsInParts(const Instruction* x) const {
    return members_.contains(x) && members_.at(x).result_axis != kWhole;
  }

  std::optional<Dims> Follow(const Instruction* x, int64_t axis) const {
    const auto found = members_.find(x);
    if (found == members_.end() || found->second.result_axis != axis)
      return std::nullopt;
    return found->second.operand_axes;
  }

 private:
  void Admit(Exit member) {
    if (members_.emplace(member.instruction, member).second)
      region_.push_back(member.instruction);
  }

  void Join(Instruction* x, int64_t axis) {
    if (const std::optional<Dims> axes = PartAxes(x, axis, parts_))
      Admit({x, *axes, axis});
  }

  void Spread(Instruction* x) {
    const Exit member = members_.at(x);
    for (int64_t i = 0; i < x->operand_count(); ++i) {
      if (member.operand_axes[i] != kWhole)
        Join(x->mutable_operand(i), member.operand_axes[i]);
    }
    // A constant is spread over arrays that have nothing to do with each other.
    if (member.result_axis == kWhole || !IsComputed(x)) return;
    for (Instruction* user : x->users()) {
      const int64_t place = user->operand_index(x);
      for (size_t axis = 0; axis < DimsOf(user).size(); ++axis) {
        const std::optional<Dims> axes = PartAxes(user, axis, parts_);
        if (axes && (*axes)[place] == member.result_axis) Join(user, axis);
      }
      for (const Dims& axes : SummedAxes(user)) {
        if (axes[place] == member.result_axis) Admit({user, axes, kWhole});
      }
    }
  }

  // A member that others cannot simply take from the original.
  bool IsComputed(const Instruction* x) const {
    if (!members_.contains(x) || x->opcode() == Op::kIota) return false;
    return x->opcode() != Op::kBroadcast ||
           members_.at(x).operand_axes[0] != kWhole;
  }

  bool ReadsPart(const Instruction* user, int64_t place) const {
    const int64_t axis = members_.at(user->operand(place)).result_axis;
    return axis != kWhole && members_.contains(user) &&
           members_.at(user).operand_axes[place] == axis;
  }

  bool IsNeededWhole(const Instruction* x) const {
    return x->IsRoot() || absl::c_any_of(x->users(), [&](const auto* user) {
             return !absl::c_all_of(user->OperandIndices(x), [&](int64_t i) {
               return ReadsPart(user, i);
             });
           });
  }

  const int64_t parts_;
  Instructions region_;
  absl::flat_hash_map<const Instruction*, Exit> members_;
};

struct Split {
  Batch batch;
  std::map<int, std::vector<Exit>> stages;
  int64_t parts;
};

std::optional<Site> SiteAlong(Instruction* seed, int64_t axis,
                              const Instructions& order,
                              const std::vector<Match>& matches) {
  int64_t parts = kMostParts;
  while (DimsOf(seed)[axis] % parts != 0) --parts;
  if (parts == 1) return std::nullopt;
  const Batch batch(seed, axis, parts);
  const auto stages = batch.Stages(order);
  if (stages.empty() || stages.size() > kMostStages) return std::nullopt;
  if (PartsAMatch(matches, [&](auto* x) { return batch.IsInParts(x); }))
    return std::nullopt;
  Site site{.anchor = seed,
            .region = batch.region(),
            .length = 1.0 * stages.size(),
            .serializes = true,
            .details = Split{batch, stages, parts}};
  bool keeps_seed = false;
  for (const auto& [depth, exits] : stages) {
    for (const Exit& exit : exits) {
      const Instruction* x = exit.instruction;
      const double share = Bytes(x->shape()) / Bytes(seed->shape());
      if (exit.result_axis == kWhole) site.buffers.made += share;
      if (exit.result_axis != kWhole && !IsResult(x))
        site.buffers.prolonged += share;
      keeps_seed |= x == seed;
    }
  }
  if (keeps_seed) return std::nullopt;
  return site;
}

// One site for each computation, around its largest array: two loops over parts
// of one computation could each need the other's results.
std::vector<Site> Find(const Scene& scene) {
  const std::vector<Match> matches = FindMatches(scene.module);
  std::vector<Site> sites;
  for (const xla::HloComputation* body : Bodies(scene.module)) {
    const Instructions order = body->MakeInstructionPostOrder();
    Instructions computed;
    absl::c_copy_if(order, std::back_inserter(computed), [](auto* x) {
      return Size(x) >= kLeastElements && KindOf(*x) <= kGather && !IsResult(x);
    });
    if (computed.empty()) continue;
    Instruction* seed = Largest(computed);
    for (size_t axis = 0; axis < DimsOf(seed).size(); ++axis) {
      if (std::optional<Site> site = SiteAlong(seed, axis, order, matches)) {
        sites.push_back(*std::move(site));
        break;
      }
    }
  }
  return sites;
}

}  // namespace

int64_t MostParts(const Site& site) {
  return std::any_cast<const Split&>(site.details).parts;
}

absl::Status RunInParts(const Site& site, int64_t parts) {
  const auto& split = std::any_cast<const Split&>(site.details);
  const auto follow = [&](const Instruction* x, int64_t axis) {
    return split.batch.Follow(x, axis);
  };
  for (const auto& [depth, exits] : split.stages)
    ABSL_RETURN_IF_ERROR(RunInBlocks(exits, parts, 1, follow));
  return absl::OkStatus();
}

const Rewrite kSplitBatch = {
    .name = "split-batch",
    .where = "the arrays that have the batch axis",
    .help = "compute on up to 8 parts of a batch in turn",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kBatches,
    .find = Find,
    .build = [](const Site& site) { return RunInParts(site, MostParts(site)); },
    .serializes = Always,
};

}  // namespace xla_ml
