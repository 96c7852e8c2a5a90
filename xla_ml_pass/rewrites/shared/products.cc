#include "xla_ml_pass/rewrites/shared/products.h"

#include "absl/status/status_macros.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/analysis/axes.h"

namespace xla_ml {
namespace {

// Where a side's axes lie in the result, but for the one that is summed.
Dims KeptAxes(const Instruction* dot, int side) {
  Dims axes = ResultAxes(dot, side);
  axes.erase(absl::c_find(axes, kWhole));
  return axes;
}

}  // namespace

bool IsPlainProduct(const Instruction* x) {
  return x->operand_count() == 2 && Size(x) > 0 && Size(x->operand(0)) > 0 &&
         Size(x->operand(1)) > 0 && x->shape().element_type() != xla::PRED &&
         x->precision_config().algorithm() == xla::PrecisionConfig::ALG_UNSET &&
         absl::c_all_of(x->operands(), [&](const Instruction* operand) {
           return xla::primitive_util::CastPreservesValues(
               operand->shape().element_type(), WorkingType(x));
         });
}

std::optional<int64_t> DotTerms(const Instruction* x) {
  if (x->opcode() != Op::kDot || !IsPlainProduct(x)) return std::nullopt;
  const auto& summed = x->dot_dimension_numbers().lhs_contracting_dimensions();
  if (summed.size() != 1 || !absl::c_is_sorted(KeptAxes(x, 0)) ||
      !absl::c_is_sorted(KeptAxes(x, 1))) {
    return std::nullopt;
  }
  return DimsOf(x->operand(0))[summed[0]];
}

Instruction* SumOfProducts(Instruction* dot, Instruction* lhs,
                           Instruction* rhs) {
  Instructions terms(*DotTerms(dot));
  for (size_t k = 0; k < terms.size(); ++k) {
    const auto factor = [&](Instruction* x, int side) {
      Instruction* part = Pick(x, PlaceOf(ResultAxes(dot, side), kWhole), k);
      return MakeBroadcastHlo(MakeConvertToHlo(part, WorkingType(dot)),
                              KeptAxes(dot, side), DimsOf(dot));
    };
    Instruction* left = factor(lhs, 0);
    terms[k] = MakeBinaryHlo(Op::kMultiply, left, factor(rhs, 1)).value();
  }
  return Sum(terms);
}

absl::Status ReplaceProduct(Instruction* product, Instruction* sum) {
  // Stock XLA may not round what the user converts to f32 at once.
  if (product->shape().element_type() == xla::BF16 &&
      product->GetModule()
          ->config()
          .debug_options()
          .xla_allow_excess_precision()) {
    for (Instruction* user : product->users()) {
      if (user->opcode() == Op::kConvert &&
          user->shape().element_type() == xla::F32) {
        ABSL_RETURN_IF_ERROR(user->ReplaceAllUsesWith(sum));
      }
    }
  }
  return product->ReplaceAllUsesWith(
      MakeConvertToHlo(sum, product->shape().element_type()));
}

}  // namespace xla_ml
