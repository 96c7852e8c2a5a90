#include "xla_ml_pass/cpu/agreement.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <optional>

namespace xla_ml {
namespace {

// Each witness is one sample of what rounding does, and may be a lucky one.
constexpr double kSensitivityMargin = 16;
// Narrow floats would be left with no digit to check.
constexpr double kNarrowSensitivityMargin = 4;
// An element may be what is left of terms this many times the median one.
constexpr double kTypicalRange = 16;

template <typename... Values>
std::string Format(const char* format, Values... values) {
  char text[256];
  std::snprintf(text, sizeof(text), format, values...);
  return text;
}

// The first element where one is NaN or infinite and the other is not the same.
std::optional<size_t> FirstSpecialDifference(const Array& a, const Array& b) {
  for (size_t i = 0; i < a.num_floats(); ++i) {
    const double x = a.GetFloat(i), y = b.GetFloat(i);
    if (std::isfinite(x) && std::isfinite(y)) continue;
    if (x != y && !(std::isnan(x) && std::isnan(y))) return i;
  }
  return std::nullopt;
}

bool HasSameBytes(const Array& a, const Array& b) {
  return std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

// The finite magnitudes of an array, less its zeros.
struct Magnitudes {
  explicit Magnitudes(const Array& array) {
    std::vector<double> all;
    for (size_t i = 0; i < array.num_floats(); ++i) {
      const double size = std::abs(array.GetFloat(i));
      if (size > 0 && std::isfinite(size)) all.push_back(size);
    }
    if (all.empty()) return;
    const auto middle = all.begin() + all.size() / 2;
    std::nth_element(all.begin(), middle, all.end());
    median = *middle;
    largest = *std::max_element(middle, all.end());
  }
  double median = 0;
  double largest = 0;
};

// The largest difference of finite elements: as it is, and relative to its own
// element. Without the second, one huge element would hide all other errors.
struct Distance {
  void Add(const Array& expected, const Array& other, double floor) {
    for (size_t i = 0; i < expected.num_floats(); ++i) {
      const double want = expected.GetFloat(i);
      const double gap = std::abs(other.GetFloat(i) - want);
      if (!std::isfinite(gap) || gap == 0) continue;
      absolute = std::max(absolute, gap);
      if (floor > 0)
        relative = std::max(relative, gap / (std::abs(want) + floor));
    }
  }
  double absolute = 0;
  double relative = 0;
};

// Returns what is wrong with one output, or nothing.
std::string CompareArray(const Array& expected,
                         const std::vector<const Array*>& perturbed,
                         const Array& actual, double& largest_error) {
  if (HasSameBytes(expected, actual)) return "";
  if (!expected.is_float()) return "differs, and its type must match exactly";
  if (const auto i = FirstSpecialDifference(expected, actual); i.has_value()) {
    return Format("has %g at element %zu, where stock XLA has %g",
                  actual.GetFloat(*i), *i, expected.GetFloat(*i));
  }
  const Magnitudes sizes(expected);
  const double floor = kTypicalRange * sizes.median;
  Distance error, sensitivity;
  error.Add(expected, actual, floor);
  for (const Array* other : perturbed) sensitivity.Add(expected, *other, floor);
  if (sizes.largest > 0)
    largest_error = std::max(largest_error, error.absolute / sizes.largest);
  const double tolerance = expected.tolerance();
  const double margin =
      expected.is_narrow() ? kNarrowSensitivityMargin : kSensitivityMargin;
  double allowed = tolerance * sizes.largest + margin * sensitivity.absolute;
  if (error.absolute > allowed) {
    return Format("is off by %g, where rounding explains %g", error.absolute,
                  allowed);
  }
  allowed = tolerance + margin * sensitivity.relative;
  if (error.relative <= allowed) return "";
  return Format(
      "has an element that is off by %g of its size, where rounding explains "
      "%g",
      error.relative, allowed);
}

bool DiffersExactly(const Array& a, const Array& b) {
  return a.is_float() ? FirstSpecialDifference(a, b).has_value()
                      : !HasSameBytes(a, b);
}

}  // namespace

Agreement Compare(const std::vector<Array>& expected,
                  const std::vector<std::vector<Array>>& perturbed,
                  const std::vector<Array>& actual) {
  Agreement agreement;
  for (size_t i = 0; i < expected.size() && agreement.mismatch.empty(); ++i) {
    std::vector<const Array*> others;
    for (const auto& outputs : perturbed) others.push_back(&outputs[i]);
    const std::string fault =
        CompareArray(expected[i], others, actual[i], agreement.largest_error);
    if (!fault.empty()) {
      agreement.mismatch = Format("output %zu %s", i, fault.c_str());
    }
  }
  if (agreement.mismatch.empty()) return agreement;
  for (const std::vector<Array>& outputs : perturbed) {
    for (size_t i = 0; i < expected.size(); ++i)
      agreement.is_unstable |= DiffersExactly(expected[i], outputs[i]);
  }
  return agreement;
}

}  // namespace xla_ml
