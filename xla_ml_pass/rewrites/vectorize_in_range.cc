#include "xla_ml_pass/rewrites/vectorize_in_range.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/builder/lib/arithmetic.h"
#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/rewrites/shared/functions.h"

namespace xla_ml {
namespace {

// On fewer, the check costs more than the formula saves.
constexpr int64_t kLeastElements = 8;
constexpr int64_t kLanes = 64;
// Over this, no part of a remainder is a denormal, which XLA would flush.
constexpr double kLeastDivisor = 0x1p-60;

bool HasFormula(const Instruction* x) {
  if (!x->shape().IsArray()) return false;
  const xla::PrimitiveType type = x->shape().element_type();
  const bool is_known =
      (x->opcode() == Op::kExp && (type == xla::C64 || type == xla::C128)) ||
      (x->opcode() == Op::kTan && type == xla::F32) ||
      (xla::HloPredicateIsOp<Op::kSin, Op::kCos, Op::kRemainder>(x) &&
       (type == xla::F32 || type == xla::F64));
  return is_known && Size(x) >= kLeastElements && IsReplaceable(x);
}

// What has to be near.
XlaOp Measure(Op opcode, Operands x) {
  if (opcode == Op::kExp) return xla::Imag(x[0]);
  if (opcode != Op::kRemainder) return x[0];
  return xla::Select(xla::Abs(x[1]) > kLeastDivisor, x[0] / x[1],
                     xla::FullLike(x[0], kNear));
}

XlaOp Most(XlaOp terms, const Dims& axes) {
  return xla::Reduce(terms, xla::ScalarLike(terms, INT32_MIN),
                     xla::CreateScalarMaxComputation(xla::S32, terms.builder()),
                     axes);
}

// XLA would give a long reduction a buffer of its terms, so the first step is
// short. LLVM unrolls it, and so needs its results side by side to vectorise.
XlaOp MostOfVector(XlaOp terms) {
  const int64_t size = DimsOf(terms)[0];
  if (size <= kTreeWidth) return Most(terms, {0});
  const int64_t lanes = std::min(size / kTreeWidth, kLanes),
                blocks = size / (kTreeWidth * lanes),
                covered = blocks * kTreeWidth * lanes;
  const XlaOp parts =
      Most(xla::Reshape(xla::SliceInDim(terms, 0, covered, 1, 0),
                        {blocks, kTreeWidth, lanes}),
           {1});
  const XlaOp most =
      MostOfVector(xla::Reshape(Barrier(parts), {blocks * lanes}));
  if (covered == size) return most;
  return xla::Max(most,
                  MostOfVector(xla::SliceInDim(terms, covered, size, 1, 0)));
}

// Sizes compare as their bits do, with NaN above all.
XlaOp IsNear(XlaOp x) {
  const int64_t size =
      absl::c_accumulate(DimsOf(x), int64_t{1}, std::multiplies<>());
  const XlaOp single =
      xla::ConvertElementType(xla::Reshape(x, {size}), xla::F32);
  return MostOfVector(xla::BitcastConvertType(single, xla::S32) & INT32_MAX) <
         absl::bit_cast<int32_t>(static_cast<float>(kNear));
}

XlaOp Near(Op opcode, Operands x) {
  switch (opcode) {
    case Op::kSin:
      return Sine(x[0], Reach::kNear);
    case Op::kCos:
      return Cosine(x[0], Reach::kNear);
    case Op::kTan:
      return Tangent(x[0], Reach::kNear);
    case Op::kExp:
      return ComplexExponential(x[0], Reach::kNear);
    default:
      return Remainder(x[0], x[1]);
  }
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, HasFormula))
    sites.push_back(
        {.anchor = x, .region = {x}, .length = 1.0 * x->operand_count()});
  return sites;
}

// A broadcast is made again in each branch, or it would need a buffer.
Instruction* Unspread(Instruction* x) {
  return x->opcode() == Op::kBroadcast ? x->mutable_operand(0) : x;
}

xla::HloComputation* Branch(Instruction* x, const Instruction* inputs,
                            bool is_near) {
  xla::HloComputation::Builder builder(is_near ? "near" : "far");
  Instruction* given = builder.AddInstruction(
      Instruction::CreateParameter(0, inputs->shape(), "inputs"));
  xla::HloComputation* branch =
      x->GetModule()->AddEmbeddedComputation(builder.Build());
  Instructions operands;
  for (const Instruction* operand : x->operands()) {
    Instruction* input =
        xla::MakeGetTupleElementHlo(given, operands.size()).value();
    operands.push_back(operand->opcode() == Op::kBroadcast
                           ? Add(input, operand->CloneWithNewOperands(
                                            operand->shape(), {input}))
                           : input);
  }
  Instruction* result =
      Add(given, x->CloneWithNewOperands(x->shape(), operands));
  if (is_near)
    result = Apply(result, operands,
                   [&](Operands in) { return Near(x->opcode(), in); });
  // Or XLA would make a select of the conditional, and may compute both sides.
  if (!is_near) result = Barrier(result);
  branch->set_root_instruction(Add(given, Instruction::CreateTuple({result})),
                               /*accept_different_shape=*/true);
  return branch;
}

absl::Status Build(const Site& site) {
  Instruction* x = site.anchor;
  for (Instruction* operand : x->unique_operands()) {
    if (operand->opcode() != Op::kBroadcast && IsFusible(operand))
      ABSL_RETURN_IF_ERROR(operand->ReplaceAllUsesWith(Barrier(operand)));
  }
  const Instructions operands(x->operands().begin(), x->operands().end());
  Instruction* is_near = Apply(x, operands, [&](Operands in) {
    return IsNear(Measure(x->opcode(), in));
  });
  Instructions sources;
  absl::c_transform(operands, std::back_inserter(sources), Unspread);
  Instruction* inputs = Add(x, Instruction::CreateTuple(sources));
  xla::HloComputation* near = Branch(x, inputs, /*is_near=*/true);
  Instruction* choice =
      Add(x, Instruction::CreateConditional(
                 near->root_instruction()->shape(), is_near, inputs, near,
                 inputs, Branch(x, inputs, /*is_near=*/false)));
  return x->ReplaceAllUsesWith(xla::MakeGetTupleElementHlo(choice, 0).value());
}

}  // namespace

const Rewrite kVectorizeInRange = {
    .name = "vectorize-in-range",
    .where = "a sine, a cosine or a remainder of f32 or f64",
    .help = "compute a function by a short formula, unless an argument is huge",
    .may_change = Numerics::kMethod,
    .kind = SiteKind::kFunctions,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kSin, Op::kCos, Op::kTan, Op::kExp, Op::kRemainder>,
};

}  // namespace xla_ml
