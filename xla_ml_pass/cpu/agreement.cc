#include "xla_ml_pass/cpu/agreement.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/str_format.h"

namespace xla_ml {
namespace {

// Inputs are perturbed once, but a program rounds at every operation.
constexpr double kSensitivityMargin = 16;

// Returns what is wrong with one output, or nothing.
std::string CompareArray(const Array& expected,
                         const std::vector<const Array*>& perturbed,
                         const Array& actual, double& largest_error) {
  if (std::memcmp(expected.data(), actual.data(), expected.bytes()) == 0) {
    return "";
  }
  if (!expected.is_float()) return "differs, and its type must match exactly";
  double scale = 0, error = 0, sensitivity = 0;
  for (size_t i = 0; i < expected.num_floats(); ++i) {
    const double want = expected.GetFloat(i), got = actual.GetFloat(i);
    if (!std::isfinite(want) || !std::isfinite(got)) {
      if (want == got || (std::isnan(want) && std::isnan(got))) continue;
      return absl::StrFormat("has %g at element %d, where stock XLA has %g",
                             got, i, want);
    }
    scale = std::max(scale, std::abs(want));
    error = std::max(error, std::abs(got - want));
    for (const Array* other : perturbed) {
      const double moved = std::abs(other->GetFloat(i) - want);
      if (std::isfinite(moved)) sensitivity = std::max(sensitivity, moved);
    }
  }
  if (scale > 0) largest_error = std::max(largest_error, error / scale);
  const double allowed =
      expected.tolerance() * scale + kSensitivityMargin * sensitivity;
  if (error <= allowed) return "";
  return absl::StrFormat("is off by %g, where rounding explains %g", error,
                         allowed);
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
      agreement.mismatch = absl::StrFormat("output %d %s", i, fault);
    }
  }
  return agreement;
}

size_t CountNonFinite(const std::vector<Array>& arrays) {
  size_t count = 0;
  for (const Array& array : arrays) {
    for (size_t i = 0; i < array.num_floats(); ++i) {
      count += !std::isfinite(array.GetFloat(i));
    }
  }
  return count;
}

}  // namespace xla_ml
