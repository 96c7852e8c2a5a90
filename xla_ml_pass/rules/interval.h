// Bounds on all the elements of an array, and what operations make of them.

#ifndef XLA_ML_PASS_RULES_INTERVAL_H_
#define XLA_ML_PASS_RULES_INTERVAL_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "xla/xla_data.pb.h"

namespace xla_ml {

// It holds every integer of 64 bits exactly, and every float.
using Number = long double;

struct Interval {
  // All that the type can hold.
  static Interval Of(xla::PrimitiveType type);
  static Interval Point(Number value) { return {value, value}; }

  bool is_point() const { return low == high && !may_be_nan; }
  bool Contains(const Interval& other) const;
  Interval Hull(const Interval& other) const;

  // Booleans are 0 and 1.
  Number low = 0;
  Number high = 0;
  bool may_be_nan = false;
};

// Bounds on an elementwise operation of the rules' language, with a result of
// `type`.
Interval Bound(absl::string_view operation, xla::PrimitiveType type,
               absl::Span<const Interval> operands);
Interval Converted(const Interval& x, xla::PrimitiveType from,
                   xla::PrimitiveType to);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_RULES_INTERVAL_H_
