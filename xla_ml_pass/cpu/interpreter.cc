#include "xla_ml_pass/cpu/interpreter.h"

#include <cstring>

#include "absl/status/status_macros.h"
#include "xla/hlo/evaluator/hlo_evaluator.h"

namespace xla_ml {
namespace {

template <typename Visit>
void ForEachArray(const xla::Shape& shape, Visit visit) {
  xla::ShapeUtil::ForEachSubshape(
      shape, [&](const xla::Shape& part, const xla::ShapeIndex& index) {
        if (part.IsArray()) visit(index);
      });
}

}  // namespace

absl::Status Interpret(const xla::HloModule& module,
                       const std::vector<Array>& arguments,
                       std::vector<Array>& results) {
  const xla::ComputationLayout& layout = module.entry_computation_layout();
  std::vector<xla::Literal> literals;
  auto argument = arguments.begin();
  for (int i = 0; i < layout.parameter_count(); ++i) {
    xla::Literal& literal = literals.emplace_back(layout.parameter_shape(i));
    ForEachArray(literal.shape(), [&](const xla::ShapeIndex& index) {
      std::memcpy(literal.untyped_data(index), (argument++)->data(),
                  literal.size_bytes(index));
    });
  }
  ABSL_ASSIGN_OR_RETURN(xla::Literal value,
                        xla::HloEvaluator().Evaluate(module, literals));
  value = value.Relayout(layout.result_shape());
  auto result = results.begin();
  ForEachArray(value.shape(), [&](const xla::ShapeIndex& index) {
    std::memcpy((result++)->data(), value.untyped_data(index),
                value.size_bytes(index));
  });
  return absl::OkStatus();
}

}  // namespace xla_ml
