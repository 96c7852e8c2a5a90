#include "xla_ml_pass/rewrites/pack_argmax.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_instructions.h"
#include "xla/service/pattern_matcher.h"
#include "xla_ml_pass/rewrites/shared/packed_keys.h"

namespace xla_ml {
namespace {

namespace m = xla::match;

// Whether the combiner is JAX's, where the first NaN or else the first of the
// best values wins.
bool PicksFirst(const Instruction* reduce, Direction direction) {
  const auto compare = [](int a, int b, Direction direction) {
    return m::Compare(m::Parameter(a), m::Parameter(b))
        .WithComparisonDirection(direction);
  };
  const Instruction* wins = nullptr;
  const auto tie =
      m::And(compare(0, 2, Direction::kEq), compare(1, 3, Direction::kLt));
  const Instruction* root = reduce->to_apply()->root_instruction();
  if (root->opcode() != Op::kTuple ||
      !Match(root->operand(1), m::Select(m::Or(m::Op(&wins), tie),
                                         m::Parameter(1), m::Parameter(3))) ||
      !Match(root->operand(0),
             m::Select(m::Op().Is(wins), m::Parameter(0), m::Parameter(2))) ||
      absl::c_any_of(
          reduce->to_apply()->instructions(), [](const Instruction* x) {
            return x->opcode() == Op::kCompare && IsFloat(x->operand(0)) &&
                   x->comparison_order() == xla::ComparisonOrder::kTotal;
          })) {
    return false;
  }
  const auto is_better = compare(0, 2, direction);
  return Match(wins, m::Or(is_better, compare(0, 0, Direction::kNe))) ||
         (!IsFloat(reduce->operand(0)) && Match(wins, is_better));
}

bool CountsAlong(const Instruction* x, int64_t axis) {
  if (x->opcode() == Op::kBroadcast) {
    return x->dimensions().size() == 1 && x->dimensions(0) == axis &&
           CountsAlong(x->operand(0), 0);
  }
  return x->opcode() == Op::kIota &&
         static_cast<const xla::HloIotaInstruction*>(x)->iota_dimension() ==
             axis;
}

// kGt for an argmax and kLt for an argmin, if only its places are used.
std::optional<Direction> AsArgExtremum(const Instruction* x) {
  if (x->opcode() != Op::kReduce || x->operand_count() != 4 || x->IsRoot() ||
      x->dimensions().size() != 1 || !FitsInKey(x->operand(0)) ||
      !CountsAlong(x->operand(1), x->dimensions(0)) ||
      !x->operand(2)->IsConstant() || !x->operand(3)->IsConstant() ||
      !x->operand(3)->literal().IsAll(0) ||
      !absl::c_all_of(x->users(), [](const Instruction* user) {
        return user->opcode() == Op::kGetTupleElement &&
               user->tuple_index() == 1;
      })) {
    return std::nullopt;
  }
  const xla::PrimitiveType places = x->operand(1)->shape().element_type();
  if (places != xla::S32 && places != xla::S64) return std::nullopt;
  const xla::PrimitiveType type = x->operand(0)->shape().element_type();
  const xla::Literal& start = x->operand(2)->literal();
  if (start == xla::LiteralUtil::MinValue(type) &&
      PicksFirst(x, Direction::kGt)) {
    return Direction::kGt;
  }
  if (start == xla::LiteralUtil::MaxValue(type) &&
      PicksFirst(x, Direction::kLt)) {
    return Direction::kLt;
  }
  return std::nullopt;
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Within(*scene.module.entry_computation())) {
    const std::optional<Direction> direction = AsArgExtremum(x);
    if (!direction.has_value() || !HasPackablePlaces(x)) continue;
    sites.push_back({.anchor = x,
                     .region = Cone(x),
                     .length = 1.0 * DimsOf(x->operand(0))[x->dimensions(0)],
                     .details = *direction});
  }
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* reduce = site.anchor;
  const auto direction = std::any_cast<Direction>(site.details);
  Instruction* x = reduce->mutable_operand(0);
  Instruction* key = nullptr;
  if (IsFloat(x)) {
    x = MakeConvertToHlo(x, xla::F32);
    Instruction* zero = Constant<float>(x, 0);
    key = Key(
        MakeSelectHlo(MakeCompareHlo(Direction::kEq, x, zero).value(), zero, x)
            .value(),
        direction);
    Instruction* is_nan = MakeCompareHlo(Direction::kNe, x, x).value();
    key = MakeSelectHlo(is_nan, Constant<int32_t>(x, INT32_MIN), key).value();
  } else {
    key = Key(x, direction);
  }
  Instruction* packed = Pack(key, reduce->mutable_operand(1));
  Instruction* last =
      Add(x, Instruction::CreateConstant(xla::LiteralUtil::MaxValue(xla::S64)));
  xla::HloComputation* least = Scalar(*x->GetModule(), [](auto* a, auto* b) {
    return MakeBinaryHlo(Op::kMinimum, a, b).value();
  });
  // The LLVM of jaxlib 0.10 can miscompile arithmetic on a place in the kernel
  // that finds it.
  Instruction* places = Barrier(PlaceIn(
      MakeReduceHlo(packed, last, reduce->dimensions(), least).value()));
  for (Instruction* user : reduce->users()) {
    ABSL_RETURN_IF_ERROR(user->ReplaceAllUsesWith(
        MakeConvertToHlo(places, user->shape().element_type())));
  }
  return absl::OkStatus();
}

}  // namespace

const Rewrite kPackArgmax = {
    .name = "pack-argmax",
    .where = "an argmax or argmin of values of up to 32 bits",
    .help = "find an argmax or argmin as the least of packed integers",
    .may_change = Numerics::kFusedMultiplyAdd,
    .kind = SiteKind::kOrderings,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kReduce>,
};

}  // namespace xla_ml
