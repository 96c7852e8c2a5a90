#include "xla_ml_pass/rewrites/mask_updates.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_instructions.h"
#include "xla/literal_util.h"
#include "xla_ml_pass/analysis/axes.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

// The array is at least this many times as large as what is written to it.
constexpr int64_t kLeastSaving = 4;

struct Choice {
  Instruction* select;
  // A flag for each lane, and the array's axes that the lanes lie along.
  Instruction* flags;
  Dims lanes;
  bool updates_if_true;
  // From the first to the last.
  Instructions scatters;
};

// The axes of the scatter's indices that the lanes lie along.
std::optional<Dims> AxesOfIndices(const Instruction* scatter,
                                  const Dims& lanes) {
  const xla::ScatterDimensionNumbers& numbers =
      scatter->scatter_dimension_numbers();
  Dims axes;
  for (int64_t lane : lanes) {
    const int64_t batch = PlaceOf(numbers.input_batching_dims(), lane);
    if (batch == kWhole) return std::nullopt;
    axes.push_back(numbers.scatter_indices_batching_dims(batch));
  }
  return absl::c_is_sorted(axes) ? std::optional(axes) : std::nullopt;
}

bool CanDrop(const Instruction* x, const Dims& lanes) {
  return x->opcode() == Op::kScatter && x->operand_count() == 3 &&
         x->user_count() == 1 &&
         xla::ShapeUtil::ElementIsSigned(x->operand(1)->shape()) &&
         x->scatter_dimension_numbers().scatter_dims_to_operand_dims_size() >
             0 &&
         kLeastSaving * Size(x->operand(2)) <= Size(x) &&
         AxesOfIndices(x, lanes).has_value();
}

std::optional<Choice> ChoiceOf(Instruction* x) {
  if (x->opcode() != Op::kSelect || x->operand(0)->opcode() != Op::kBroadcast)
    return std::nullopt;
  Instruction* mask = x->mutable_operand(0);
  for (int side : {1, 2}) {
    Choice choice{x,
                  mask->mutable_operand(0),
                  {mask->dimensions().begin(), mask->dimensions().end()},
                  side == 1,
                  {}};
    const Instruction* old = x->operand(3 - side);
    Instruction* link = x->mutable_operand(side);
    for (; link != old && CanDrop(link, choice.lanes);
         link = link->mutable_operand(0))
      choice.scatters.insert(choice.scatters.begin(), link);
    if (link == old && !choice.scatters.empty()) return choice;
  }
  return std::nullopt;
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (const xla::HloComputation* body : Bodies(scene.module)) {
    Instructions selects, region;
    for (Instruction* x : body->MakeInstructionPostOrder()) {
      const std::optional<Choice> choice = ChoiceOf(x);
      if (!choice.has_value()) continue;
      region.push_back(selects.emplace_back(x));
      absl::c_copy(choice->scatters, std::back_inserter(region));
    }
    if (selects.empty()) continue;
    Instruction* largest = Largest(selects);
    sites.push_back(
        {.anchor = largest,
         .region = region,
         .length = 1.0 * Size(largest) /
                   std::max<int64_t>(
                       Size(ChoiceOf(largest)->scatters[0]->operand(2)), 1),
         .needs_all_trips = true});
  }
  return sites;
}

Instruction* Masked(Instruction* scatter, Instruction* array,
                    const Choice& choice) {
  Instruction* kept = scatter->mutable_operand(1);
  Instruction* dropped = xla::MakeScalarLike(kept, -1);
  if (!choice.updates_if_true) std::swap(kept, dropped);
  Instruction* flags = MakeBroadcastHlo(
      choice.flags, *AxesOfIndices(scatter, choice.lanes), DimsOf(kept));
  Instruction* masked =
      Add(array, Instruction::CreateScatter(
                     scatter->shape(), array,
                     xla::MakeSelectHlo(flags, kept, dropped).value(),
                     scatter->mutable_operand(2), scatter->to_apply(),
                     scatter->scatter_dimension_numbers(),
                     /*indices_are_sorted=*/false, /*unique_indices=*/false));
  masked->set_metadata(scatter->metadata());
  return masked;
}

absl::Status Build(const Site& site) {
  for (Instruction* x : site.region) {
    const std::optional<Choice> choice = ChoiceOf(x);
    if (!choice.has_value()) continue;
    Instruction* array = choice->scatters[0]->mutable_operand(0);
    for (Instruction* scatter : choice->scatters)
      array = Masked(scatter, array, *choice);
    ABSL_RETURN_IF_ERROR(x->ReplaceAllUsesWith(array));
  }
  return absl::OkStatus();
}

}  // namespace

const Rewrite kMaskUpdates = {
    .name = "mask-updates",
    .where = "a select between an array and a scatter into it",
    .help =
        "drop the updates of some lanes, and not select between whole arrays",
    .may_change = Numerics::kFusedMultiplyAdd,
    .kind = SiteKind::kShifts,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kScatter>,
    .often_gains = true,
};

}  // namespace xla_ml
