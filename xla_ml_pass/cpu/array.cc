#include "xla_ml_pass/cpu/array.h"

#include <cmath>
#include <cstring>

#include "Eigen/Core"

namespace xla_ml {

Array::Array(ElementKind kind, size_t width,
             const std::vector<int64_t>& dimensions,
             std::shared_ptr<std::byte> data, size_t bytes)
    : kind_(kind), width_(width), data_(std::move(data)), bytes_(bytes) {
  // As weights are initialised, so that a chain of products stays near 1.
  if (const int rank = dimensions.size(); rank >= 2) {
    scale_ = 1 / std::sqrt(std::max<double>(
                     1, std::min(dimensions[rank - 1], dimensions[rank - 2])));
  }
}

double Array::tolerance() const {
  if (kind_ == ElementKind::kBfloat) return 1.6e-2;
  return width_ == 8 ? 1e-10 : width_ == 4 ? 5e-5 : 2e-3;
}

double Array::GetFloat(size_t index) const {
  if (width_ == 8) return reinterpret_cast<double*>(data())[index];
  if (width_ == 4) return reinterpret_cast<float*>(data())[index];
  return kind_ == ElementKind::kBfloat
             ? static_cast<float>(
                   reinterpret_cast<Eigen::bfloat16*>(data())[index])
             : static_cast<float>(
                   reinterpret_cast<Eigen::half*>(data())[index]);
}

void Array::SetFloat(size_t index, double value) {
  if (width_ == 8) {
    reinterpret_cast<double*>(data())[index] = value;
  } else if (width_ == 4) {
    reinterpret_cast<float*>(data())[index] = value;
  } else if (kind_ == ElementKind::kBfloat) {
    reinterpret_cast<Eigen::bfloat16*>(data())[index] = Eigen::bfloat16(value);
  } else {
    reinterpret_cast<Eigen::half*>(data())[index] = Eigen::half(value);
  }
}

void Array::FillRandomly(FloatRange range, std::mt19937_64& random) {
  if (is_float()) {
    const double low = range == FloatRange::kSigned ? -scale_ : scale_ / 4;
    const double shrink = range == FloatRange::kSmallPositive ? scale_ / 4 : 1;
    for (size_t i = 0; i < num_floats(); ++i) {
      const double uniform = (random() >> 11) * 0x1p-53;
      SetFloat(i, shrink * (low + uniform * (scale_ - low)));
    }
    return;
  }
  // Unsigned integers are mostly random keys, or pixels.
  const uint64_t mask = kind_ == ElementKind::kBool       ? 1
                        : kind_ == ElementKind::kUnsigned ? ~uint64_t{0}
                                                          : 7;
  for (size_t offset = 0; offset < bytes(); offset += width_) {
    const uint64_t value = random() & mask;
    std::memcpy(data() + offset, &value, width_);
  }
}

void Array::Perturb() {
  std::mt19937_64 random(0);
  for (size_t i = 0; i < num_floats(); ++i) {
    // A scalar must not be left out, and an infinity would become NaN.
    const bool flips = ((random() & 1) || i == 0) && std::isfinite(GetFloat(i));
    data()[i * width_] ^= static_cast<std::byte>(flips);
  }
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

void ChooseArguments(std::vector<Array>& arguments, uint64_t seed,
                     const std::function<std::optional<size_t>()>& run) {
  const auto run_with = [&](FloatRange range) {
    std::mt19937_64 random(seed);
    for (Array& argument : arguments) argument.FillRandomly(range, random);
    return run().value_or(0);
  };
  std::pair<size_t, FloatRange> best = {SIZE_MAX, FloatRange::kSigned};
  for (FloatRange range : {FloatRange::kSigned, FloatRange::kPositive,
                           FloatRange::kSmallPositive}) {
    best = std::min(best, {run_with(range), range});
    if (best.first == 0) return;
  }
  run_with(best.second);
}

}  // namespace xla_ml
