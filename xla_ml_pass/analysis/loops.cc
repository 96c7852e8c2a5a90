#include "xla_ml_pass/analysis/loops.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "xla/hlo/ir/hlo_computation.h"
#include "xla/hlo/ir/hlo_instruction.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/analysis/instructions.h"
#include "xla_ml_pass/analysis/work.h"

namespace xla_ml {
namespace {

using xla::HloInstruction;

constexpr char kTripsAttribute[] = "xla_ml_trips";
constexpr double kGuessedTrips = 32;
constexpr double kMostNotedTrips = 1e15;

std::optional<double> NotedTrips(const HloInstruction* x) {
  if (x->opcode() == Op::kFusion) x = x->fused_expression_root();
  const auto text = x->get_frontend_attribute(kTripsAttribute);
  double trips;
  if (text.has_value() && absl::SimpleAtod(*text, &trips) && trips >= 0)
    return std::min(trips, kMostNotedTrips);
  return std::nullopt;
}

// The integer that `value`, in the loop's condition, has on the first trip.
std::optional<int64_t> InitialValue(const HloInstruction* value,
                                    const HloInstruction& loop) {
  if (IsStateElement(value) && loop.operand(0)->opcode() == Op::kTuple) {
    value = loop.operand(0)->operand(value->tuple_index());
  }
  if (value->opcode() != Op::kConstant ||
      !xla::primitive_util::IsIntegralType(value->shape().element_type())) {
    return std::nullopt;
  }
  return value->literal().GetFirstInteger();
}

}  // namespace

std::optional<double> CountedTrips(const HloInstruction& loop) {
  const HloInstruction* test = loop.while_condition()->root_instruction();
  if (test->opcode() != Op::kCompare) return std::nullopt;
  const std::optional<int64_t> left = InitialValue(test->operand(0), loop);
  const std::optional<int64_t> right = InitialValue(test->operand(1), loop);
  if (!left.has_value() || !right.has_value()) return std::nullopt;
  const double gap = static_cast<double>(*right) - *left;
  switch (test->comparison_direction()) {
    case xla::ComparisonDirection::kLt:
      return std::max(gap, 0.0);
    case xla::ComparisonDirection::kLe:
      return std::max(gap + 1, 0.0);
    case xla::ComparisonDirection::kGt:
      return std::max(-gap, 0.0);
    case xla::ComparisonDirection::kGe:
      return std::max(1 - gap, 0.0);
    default:
      return std::nullopt;
  }
}

// A pass that builds a loop anew may drop its attributes, but copies its test.
void NoteTrips(HloInstruction& loop, double trips) {
  for (HloInstruction* x : {&loop, loop.while_condition()->root_instruction()})
    x->set_frontend_attribute(kTripsAttribute, absl::StrCat(trips));
}

double ExpectedTrips(const HloInstruction& loop) {
  std::optional<double> trips = CountedTrips(loop);
  if (!trips.has_value()) trips = NotedTrips(&loop);
  if (!trips.has_value())
    trips = NotedTrips(loop.while_condition()->root_instruction());
  return trips.value_or(kGuessedTrips);
}

double CarriedBytes(const HloInstruction& loop) {
  const HloInstruction* next_state = loop.while_body()->root_instruction();
  if (next_state->opcode() != Op::kTuple) return Bytes(loop.shape());
  double bytes = 0;
  for (const HloInstruction* next : next_state->operands()) {
    if (!IsStateElement(next) && next->opcode() != Op::kDynamicUpdateSlice) {
      bytes += Bytes(next->shape());
    }
  }
  return bytes;
}

}  // namespace xla_ml
