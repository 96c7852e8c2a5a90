#include "xla_ml_pass/rewrites/vectorize.h"

#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/rewrites/shared/functions.h"

namespace xla_ml {
namespace {

struct Function {
  Op opcode;
  xla::PrimitiveType type;
  // Rough nanoseconds that an element saves, which tell the policy which it is.
  double saving;
  XlaOp (*formula)(Operands);
};

constexpr Function kFunctions[] = {
    {Op::kSin, xla::F32, 5, [](Operands x) { return Sine(x[0], Reach::kAny); }},
    {Op::kCos, xla::F32, 5,
     [](Operands x) { return Cosine(x[0], Reach::kAny); }},
    {Op::kTan, xla::F32, 13,
     [](Operands x) { return Tangent(x[0], Reach::kAny); }},
    {Op::kAtan2, xla::F32, 32,
     [](Operands x) { return ArcTangent(x[0], x[1]); }},
    {Op::kExp, xla::C64, 9,
     [](Operands x) { return ComplexExponential(x[0], Reach::kAny); }},
    {Op::kLog, xla::F64, 6, [](Operands x) { return Logarithm(x[0]); }},
    {Op::kLog1p, xla::F64, 6,
     [](Operands x) { return LogarithmOfOnePlus(x[0]); }},
};

// As in log(exp(x)), where stock XLA computes neither.
bool MayCancel(const Instruction* x) {
  return x->opcode() == Op::kLog &&
         (IsForeignElementwise(x->operand(0)) ||
          xla::HloPredicateIsOp<Op::kExp, Op::kPower, Op::kSqrt, Op::kRsqrt>(
              x->operand(0)));
}

const Function* FunctionOf(const Instruction* x) {
  for (const Function& function : kFunctions) {
    if (x->opcode() == function.opcode &&
        x->shape().element_type() == function.type)
      return IsReplaceable(x) && !MayCancel(x) ? &function : nullptr;
  }
  return nullptr;
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* x : Matching(scene.module, FunctionOf))
    sites.push_back(
        {.anchor = x, .region = {x}, .length = FunctionOf(x)->saving});
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* x = site.anchor;
  const bool is_read_once = IsReadOnce(x);
  return ReplaceBy(x, [&](Operands operands) {
    const XlaOp result = FunctionOf(x)->formula(operands);
    return is_read_once || xla::ShapeUtil::ElementIsComplex(x->shape())
               ? result
               : Barrier(result);
  });
}

}  // namespace

const Rewrite kVectorize = {
    .name = "vectorize",
    .where = "a trigonometric function of f32, or a logarithm of f64",
    .help = "compute a function by polynomials, which XLA vectorises",
    .may_change = Numerics::kMethod,
    .kind = SiteKind::kFunctions,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kSin, Op::kCos, Op::kTan, Op::kAtan2, Op::kExp, Op::kLog,
                   Op::kLog1p>,
    .often_gains = true,
};

}  // namespace xla_ml
