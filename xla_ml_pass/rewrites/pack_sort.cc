#include "xla_ml_pass/rewrites/pack_sort.h"

#include "xla/hlo/ir/hlo_instructions.h"
#include "xla_ml_pass/rewrites/shared/packed_keys.h"

namespace xla_ml {
namespace {

constexpr int64_t kLargestComparator = 24;

// Whether a comparator computes `a` from one element as it does `b` from the
// other.
bool AreTwins(const Instruction* a, const Instruction* b) {
  if (a->opcode() != b->opcode() || !xla::ShapeUtil::IsScalar(a->shape()))
    return false;
  if (a->opcode() == Op::kParameter) {
    return a->parameter_number() % 2 == 0 &&
           b->parameter_number() == a->parameter_number() + 1;
  }
  if (a->IsConstant()) return a->Identical(*b);
  return a != b && IsFusible(a) && a->IsElementwise() &&
         a->called_computations().empty() && a->Identical(*b, AreTwins);
}

bool SortsByOneKey(const Instruction* x) {
  if (x->opcode() != Op::kSort) return false;
  const Instruction* root = x->to_apply()->root_instruction();
  if (root->opcode() != Op::kCompare || !FitsInKey(root->operand(0)) ||
      x->to_apply()->instruction_count() > kLargestComparator) {
    return false;
  }
  const Direction direction = root->comparison_direction();
  // An unstable sort may order ties its own way, and ours would differ.
  return (direction == Direction::kLt || direction == Direction::kGt) &&
         root->comparison_order() == xla::ComparisonOrder::kTotal &&
         static_cast<const xla::HloSortInstruction*>(x)->is_stable() &&
         AreTwins(root->operand(0), root->operand(1));
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, SortsByOneKey)) {
    if (!HasPackablePlaces(x)) continue;
    const double length = DimsOf(x->operand(0))[x->dimensions(0)];
    sites.push_back({.anchor = x, .region = {x}, .length = length});
  }
  return sites;
}

// A value of the comparator, for every element of the sort's operands.
Instruction* OnArrays(const Instruction* scalar, Instruction* sort) {
  if (scalar->opcode() == Op::kParameter)
    return sort->mutable_operand(scalar->parameter_number() / 2);
  if (scalar->IsConstant())
    return Filled(sort->operand(0), scalar->literal().Clone());
  Instructions operands;
  for (const Instruction* operand : scalar->operands())
    operands.push_back(OnArrays(operand, sort));
  return Add(sort, scalar->CloneWithNewOperands(
                       ShapeLike(scalar, DimsOf(sort->operand(0))), operands));
}

absl::Status Build(const Site& site) {
  Instruction* sort = site.anchor;
  const Instruction* root = sort->to_apply()->root_instruction();
  const Dims dims = DimsOf(sort->operand(0)), flat = {Size(sort->operand(0))};
  Instruction* places =
      MakeIotaHlo(sort->parent(), xla::ShapeUtil::MakeShape(xla::S32, flat), 0);
  Instruction* key =
      Key(OnArrays(root->operand(0), sort), root->comparison_direction());
  Instruction* packed = Pack(key, Reshape(places, dims));
  xla::HloComputation* less = Scalar(*sort->GetModule(), [](auto* a, auto* b) {
    return MakeCompareHlo(Direction::kLt, a, b).value();
  });
  places = PlaceIn(
      Add(sort, Instruction::CreateSort(packed->shape(), sort->dimensions(0),
                                        {packed}, less, /*is_stable=*/false)));
  const auto numbers = xla::HloGatherInstruction::MakeGatherDimNumbers(
      {}, {0}, {0}, /*index_vector_dim=*/dims.size());
  Instructions sorted;
  for (Instruction* x : sort->operands()) {
    sorted.push_back(Add(
        sort, Instruction::CreateGather(ShapeLike(x, dims), Reshape(x, flat),
                                        places, numbers, {1}, false)));
  }
  return sort->ReplaceAllUsesWith(xla::MaybeMakeTuple(sorted));
}

}  // namespace

const Rewrite kPackSort = {
    .name = "pack-sort",
    .where = "a stable sort by one key of up to 32 bits",
    .help = "sort integers that hold a key and a place, with no comparator",
    .may_change = Numerics::kFusedMultiplyAdd,
    .kind = SiteKind::kOrderings,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kSort>,
    .often_gains = true,
};

}  // namespace xla_ml
