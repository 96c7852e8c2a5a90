#include "xla_ml_pass/rules/interval.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "xla/primitive_util.h"

namespace xla_ml {
namespace {

namespace types = xla::primitive_util;
using Operands = absl::Span<const Interval>;
using Wide = __int128;

static_assert(std::numeric_limits<Number>::digits >= 64);

// Up to here, every float type of the language holds each integer.
constexpr Number kExactInFloats = 1 << 24;

Interval Truth(bool always, bool never) {
  return {Number(always), Number(!never)};
}

template <typename Function>
Interval OverCorners(const Interval& a, const Interval& b, Function f) {
  const auto [low, high] = std::minmax<Number>(
      {f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)});
  return {low, high};
}

Interval Negated(const Interval& a) { return {-a.high, -a.low, a.may_be_nan}; }

Interval Magnitude(const Interval& a) {
  return {std::max({a.low, -a.high, Number(0)}), std::max(a.high, -a.low),
          a.may_be_nan};
}

// Under one of XLA's flags, a NaN gives way to the other operand.
Interval Greater(const Interval& a, const Interval& b) {
  Interval both{std::max(a.low, b.low), std::max(a.high, b.high)};
  if (a.may_be_nan) both = both.Hull(b);
  if (b.may_be_nan) both = both.Hull(a);
  both.may_be_nan = a.may_be_nan || b.may_be_nan;
  return both;
}

Interval Lesser(const Interval& a, const Interval& b) {
  return Negated(Greater(Negated(a), Negated(b)));
}

Interval Equality(const Interval& a, const Interval& b) {
  return Truth(a.is_point() && b.is_point() && a.low == b.low,
               a.high < b.low || b.high < a.low);
}

Interval Remainder(const Interval& a, const Interval& b) {
  const Interval divisor = Magnitude(b);
  if (a.is_point() && b.is_point() && b.low != 0)
    return Interval::Point(Wide(a.low) % Wide(b.low));
  // A remainder by 0 is the dividend.
  const Number most = divisor.low > 0 ? divisor.high - 1 : INFINITY;
  return {std::clamp<Number>(a.low, -most, 0),
          std::clamp<Number>(a.high, 0, most)};
}

std::optional<Interval> Bitwise(absl::string_view op, const Interval& a,
                                const Interval& b) {
  if (a.is_point() && b.is_point()) {
    const Wide x = a.low, y = b.low;
    return Interval::Point(op == "and" ? x & y : op == "or" ? x | y : x ^ y);
  }
  if (op == "and" && (a.low >= 0 || b.low >= 0)) {
    return Interval{0, std::min<Number>(a.low >= 0 ? a.high : INFINITY,
                                        b.low >= 0 ? b.high : INFINITY)};
  }
  if (a.low < 0 || b.low < 0) return std::nullopt;
  Wide ones = 0;
  while (ones < std::max(a.high, b.high)) ones = 2 * ones + 1;
  return Interval{op == "or" ? std::max(a.low, b.low) : 0, Number(ones)};
}

std::optional<Interval> Shifted(absl::string_view op, xla::PrimitiveType type,
                                const Interval& a, const Interval& by) {
  const int width = types::BitWidth(type);
  if (by.low < 0 || by.high >= width) return std::nullopt;
  const int sign = op == "shift-left" ? 1 : -1;
  const auto scaled = [&](const Interval& x) {
    return OverCorners(x, by, [&](Number value, Number bits) {
      return std::floor(std::ldexp(value, sign * static_cast<int>(bits)));
    });
  };
  if (op == "shift-right-logical" && a.low < 0)
    return scaled({0, std::ldexp(Number(1), width) - 1});
  if (op == "shift-right-arithmetic" && !types::IsSignedIntegralType(type))
    return std::nullopt;
  return scaled(a);
}

// As if nothing overflowed.
std::optional<Interval> OfIntegers(absl::string_view op,
                                   xla::PrimitiveType type, Operands x) {
  const Interval &a = x.front(), &b = x.back();
  if (op == "add") return OverCorners(a, b, std::plus<>());
  if (op == "subtract") return OverCorners(a, b, std::minus<>());
  if (op == "multiply") return OverCorners(a, b, std::multiplies<>());
  if (op == "divide" && Magnitude(b).low > 0)
    return OverCorners(a, b, [](Wide n, Wide d) { return Number(n / d); });
  if (op == "remainder") return Remainder(a, b);
  if (op == "and" || op == "or" || op == "xor") return Bitwise(op, a, b);
  if (op.substr(0, 5) == "shift") return Shifted(op, type, a, b);
  if (op == "sign") {
    return Interval{std::clamp<Number>(a.low, -1, 1),
                    std::clamp<Number>(a.high, -1, 1)};
  }
  if (op == "not") {
    const Interval all = Interval::Of(type);
    return Interval{all.low + all.high - a.high, all.low + all.high - a.low};
  }
  return std::nullopt;
}

std::optional<Interval> Unchecked(absl::string_view op, xla::PrimitiveType type,
                                  Operands x) {
  const Interval &a = x.front(), &b = x.back();
  const bool is_ordered = !a.may_be_nan && !b.may_be_nan;
  if (op == "lt") return Truth(is_ordered && a.high < b.low, a.low >= b.high);
  if (op == "le") return Truth(is_ordered && a.high <= b.low, a.low > b.high);
  if (op == "eq") return Equality(a, b);
  if (op == "ne") return OfIntegers("not", type, {Equality(a, b)});
  if (op == "select") return a.low ? x[1] : a.high ? x[1].Hull(b) : b;
  if (op == "maximum") return Greater(a, b);
  if (op == "minimum") return Lesser(a, b);
  if (op == "clamp") return Lesser(Greater(a, x[1]), b);
  if (op == "negate") return Negated(a);
  if (op == "abs") return Magnitude(a);
  if (op == "floor" || op == "ceil")
    return Interval{std::floor(a.low), std::ceil(a.high), a.may_be_nan};
  if (op == "is-finite")
    return Truth(is_ordered && Magnitude(a).high < INFINITY, false);
  if (types::IsFloatingPointType(type)) return std::nullopt;
  return OfIntegers(op, type, x);
}

}  // namespace

Interval Interval::Of(xla::PrimitiveType type) {
  if (type == xla::PRED) return {0, 1};
  if (!types::IsIntegralType(type)) return {-INFINITY, INFINITY, true};
  const Number count = std::ldexp(Number(1), types::BitWidth(type));
  const Number least = types::IsSignedIntegralType(type) ? -count / 2 : 0;
  return {least, count - 1 + least};
}

bool Interval::Contains(const Interval& other) const {
  return low <= other.low && other.high <= high &&
         may_be_nan >= other.may_be_nan;
}

Interval Interval::Hull(const Interval& other) const {
  return {std::min(low, other.low), std::max(high, other.high),
          may_be_nan || other.may_be_nan};
}

Interval Bound(absl::string_view operation, xla::PrimitiveType type,
               Operands operands) {
  const Interval all = Interval::Of(type);
  if (types::IsComplexType(type)) return all;
  const std::optional<Interval> found = Unchecked(operation, type, operands);
  // What overflows wraps around to anywhere.
  return found.has_value() && all.Contains(*found) ? *found : all;
}

Interval Converted(const Interval& x, xla::PrimitiveType from,
                   xla::PrimitiveType to) {
  const Interval all = Interval::Of(to);
  if (to == xla::PRED) return Bound("ne", to, {x, Interval::Point(0)});
  if (types::IsComplexType(to)) return all;
  if (types::IsFloatingPointType(to)) {
    if (Magnitude(x).high <= kExactInFloats)
      return {std::floor(x.low), std::ceil(x.high), x.may_be_nan};
    return {x.low < 0 ? -INFINITY : 0, INFINITY, x.may_be_nan};
  }
  if (!types::IsFloatingPointType(from)) return all.Contains(x) ? x : all;
  // A float saturates, and NaN becomes 0.
  const Interval whole{std::clamp(std::trunc(x.low), all.low, all.high),
                       std::clamp(std::trunc(x.high), all.low, all.high)};
  return x.may_be_nan ? whole.Hull(Interval::Point(0)) : whole;
}

}  // namespace xla_ml
