#include "xla_ml_pass/guards/narrow_floats.h"

#include "absl/status/status_macros.h"
#include "xla/backends/cpu/ynn_support.h"
#include "xla/hlo/pass/hlo_pass_pipeline.h"
#include "xla/hlo/transforms/expanders/dot_decomposer.h"
#include "xla/hlo/transforms/simplifiers/float_normalization.h"
#include "xla/hlo/transforms/simplifiers/result_caster.h"
#include "xla/service/cpu/cpu_float_support.h"
#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/analysis/simplify.h"
#include "xla_ml_pass/guards/library.h"
#include "xla_ml_pass/guards/shields.h"
#include "xla_ml_pass/module/foreign.h"

namespace xla_ml {
namespace {

// Each with the type that XLA computes it in, in XLA's order.
constexpr std::pair<xla::PrimitiveType, xla::PrimitiveType> kSmallFloats[] = {
    {xla::F8E5M2, xla::F16},     {xla::F8E4M3, xla::F16},
    {xla::F8E4M3FN, xla::F16},   {xla::F8E4M3B11FNUZ, xla::F16},
    {xla::F8E5M2FNUZ, xla::F16}, {xla::F8E4M3FNUZ, xla::F16},
    {xla::F8E3M4, xla::F16},     {xla::F4E2M1FN, xla::F16},
    {xla::F8E8M0FNU, xla::F32}};

// The library reads bf16 as it is, and a maximum over an axis rounds nothing.
bool StaysNarrow(const Instruction& x) {
  if (x.opcode() == Op::kConvolution)
    return xla::cpu::IsConvolutionOpSupportedByYnn(&x);
  if (x.opcode() != Op::kDot) return GoesToLibrary(&x) || IsExtremum(&x);
  const size_t batch = x.dot_dimension_numbers().lhs_batch_dimensions_size();
  return DimsOf(&x).size() > batch + 1 &&
         xla::cpu::IsDotSupportedByYnn(&x).value_or(false);
}

struct Bf16Support : xla::cpu::CpuFloatSupport {
  Bf16Support() : CpuFloatSupport(xla::BF16, StaysNarrow) {}
  bool ShouldSkipInstruction(const Instruction& x) const override {
    return (x.opcode() == Op::kReducePrecision &&
            MayBeWidenedLater(x.operand(0))) ||
           CpuFloatSupport::ShouldSkipInstruction(x);
  }
};

}  // namespace

bool MayBeWidenedLater(const Instruction* x) {
  return x->shape().element_type() == xla::BF16 &&
         (IsForeignElementwise(x) ||
          (xla::HloPredicateIsOp<Op::kDot, Op::kConvolution>(x) &&
           StaysNarrow(*x)));
}

bool HasEmulatedFloats(const xla::HloModule& module) {
  return AnyInstruction(module, IsEmulatedFloat);
}

absl::Status WidenEmulatedFloats(xla::HloModule& module) {
  if (!HasEmulatedFloats(module)) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(Inline(module));
  ABSL_RETURN_IF_ERROR(xla::ResultCaster().Run(&module).status());
  ABSL_RETURN_IF_ERROR(xla::DotDecomposer().Run(&module).status());
  // The user's XLA may widen these, and must not take the converts that are
  // about to follow them for a wish to leave out their rounding.
  for (Instruction* x : Matching(module, MayBeWidenedLater)) {
    Instructions users;
    absl::c_copy_if(
        x->users(), std::back_inserter(users),
        xla::HloPredicateIsNotOp<Op::kConvert, Op::kReducePrecision>);
    if (!users.empty())
      ABSL_RETURN_IF_ERROR(x->ReplaceUsesWith(users, Rounded(x)));
  }
  xla::HloPassPipeline pipeline("widen-floats");
  const Bf16Support bf16;
  pipeline.AddPass<xla::FloatNormalization>(&bf16);
  std::vector<xla::FloatSupport> small;
  for (const auto& [narrow, wide] : kSmallFloats)
    small.emplace_back(narrow, wide);
  for (const xla::FloatSupport& support : small)
    pipeline.AddPass<xla::FloatNormalization>(&support);
  return pipeline.Run(&module).status();
}

}  // namespace xla_ml
