#include "xla_ml_pass/rewrites/pack_sort.h"

#include "xla/hlo/ir/hlo_instructions.h"
#include "xla_ml_pass/rewrites/shared/sort_keys.h"

namespace xla_ml {
namespace {

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, SortsByOneKey)) {
    if (!FitsInKey(ComparedIn(x)) || !HasPackablePlaces(x)) continue;
    const double length = DimsOf(x->operand(0))[x->dimensions(0)];
    sites.push_back({.anchor = x, .region = {x}, .length = length});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* sort = site.anchor;
  const Dims dims = DimsOf(sort->operand(0)), flat = {Size(sort->operand(0))};
  Instruction* places =
      MakeIotaHlo(sort->parent(), xla::ShapeUtil::MakeShape(xla::S32, flat), 0);
  Instruction* packed = Pack(KeysOf(sort), Reshape(places, dims));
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
