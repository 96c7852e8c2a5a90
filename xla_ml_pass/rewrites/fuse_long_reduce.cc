#include "xla_ml_pass/rewrites/fuse_long_reduce.h"

#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/rewrites/shared/builders.h"
#include "xla_ml_pass/rewrites/shared/disguise.h"
#include "xla_ml_pass/rewrites/shared/trees.h"

namespace xla_ml {
namespace {

constexpr int64_t kShortestRow = 64, kUsualRow = 1024;

// The operand's first axis from which all are reduced.
int64_t FirstInnerAxis(const Instruction* reduce) {
  int64_t axis = DimsOf(reduce->operand(0)).size();
  while (absl::c_linear_search(reduce->dimensions(), axis - 1)) --axis;
  return axis;
}

// The operand's dimensions with those axes as rows; none if no length suits.
Dims InRows(const Instruction* reduce) {
  Dims dims = DimsOf(reduce->operand(0));
  int64_t inner = 1;
  for (size_t axis = FirstInnerAxis(reduce); axis < dims.size(); ++axis)
    inner *= dims[axis];
  if (inner < kShortestRow) return {};
  if (dims.back() >= kShortestRow && dims.back() <= kLongestF32Sequence)
    return dims;
  dims.resize(FirstInnerAxis(reduce));
  for (int64_t row = std::min(inner, 2 * kUsualRow); row >= kShortestRow;
       --row) {
    if (inner % row != 0) continue;
    dims.insert(dims.end(), {inner / row, row});
    return dims;
  }
  return {};
}

bool IsLong(const Instruction* x) {
  return x->opcode() == Op::kReduce && Combiner(x) && CanKeepFromLibrary(x) &&
         ReducedTerms(x) > kLongestF32Sequence && IsFusible(x->operand(0)) &&
         !InRows(x).empty();
}

std::vector<Site> Find(const Scene& scene) {
  if (AnyInstruction(scene.module, NeedsXlasTrees)) return {};
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, IsLong))
    sites.push_back({.anchor = x,
                     .region = Cone(x),
                     .length = 1.0 * ReducedTerms(x),
                     .settings = {kNoTrees}});
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction *x = site.anchor, *start = x->mutable_operand(1);
  const Dims dims = InRows(x);
  const int64_t last = dims.size() - 1, first = FirstInnerAxis(x);
  Instruction* rows =
      Add(x, Instruction::CreateReduce(ShapeLike(x, Without(dims, last)),
                                       Reshape(x->mutable_operand(0), dims),
                                       start, {last}, x->to_apply()));
  KeepFromLibrary(rows, kInOnePass);
  Dims others;
  for (int64_t axis = 0; axis < last; ++axis) {
    if (axis >= first || absl::c_linear_search(x->dimensions(), axis))
      others.push_back(axis);
  }
  return x->ReplaceAllUsesWith(
      Add(x, Instruction::CreateReduce(x->shape(), Barrier(rows), start, others,
                                       x->to_apply())));
}

}  // namespace

const Rewrite kFuseLongReduce = {
    .name = "fuse-long-reduce",
    .where = "a reduction of over 8,192 terms, along the last axis",
    .help =
        "reduce each row in a pass that is fused with the input, and then the "
        "rows",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kReductions,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kReduce>,
    .mend = GrowOtherTrees,
};

}  // namespace xla_ml
