#include "xla_ml_pass/cpu/array.h"

#include <cmath>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "xla/primitive_util.h"
#include "xla/shape_util.h"
#include "xla_ml_pass/support/limits.h"

namespace xla_ml {

absl::StatusOr<Buffer> Buffer::Allocate(size_t bytes) {
  constexpr size_t kPage = 4096;
  Buffer buffer;
  buffer.size_ = bytes;
  if (bytes < static_cast<size_t>(MostMemoryBytes())) {
    buffer.data_.reset(static_cast<std::byte*>(
        std::aligned_alloc(kPage, (bytes / kPage + 1) * kPage)));
  }
  if (buffer.data_ == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("running the module needs a buffer of ", bytes >> 20,
                     " MiB, which is past ", DescribeMemoryLimit()));
  }
  std::memset(buffer.data(), 0, bytes);
  return buffer;
}

absl::Status Array::AppendAll(const xla::Shape& shape,
                              std::vector<Array>& arrays) {
  if (shape.IsTuple()) {
    for (const xla::Shape& part : shape.tuple_shapes()) {
      ABSL_RETURN_IF_ERROR(AppendAll(part, arrays));
    }
    return absl::OkStatus();
  }
  if (shape.IsToken()) return absl::OkStatus();
  if (!shape.IsArray() || shape.is_dynamic()) {
    return absl::UnimplementedError(
        absl::StrCat("cannot run a module with an argument or result of shape ",
                     shape.ToString(), "; give it static shapes"));
  }
  xla::PrimitiveType type = shape.element_type();
  if (xla::primitive_util::IsComplexType(type)) {
    type = xla::primitive_util::ComplexComponentType(type);
  }
  Array array;
  array.type_ = type;
  array.width_ = xla::primitive_util::ByteWidth(type);
  // As weights are initialised, so that a chain of products stays near 1.
  if (const int rank = shape.dimensions().size(); rank >= 2) {
    array.scale_ = 1 / std::sqrt(std::max<double>(
                           1, std::min(shape.dimensions(rank - 1),
                                       shape.dimensions(rank - 2))));
  }
  ABSL_ASSIGN_OR_RETURN(array.buffer_,
                        Buffer::Allocate(xla::ShapeUtil::ByteSizeOf(shape)));
  arrays.push_back(std::move(array));
  return absl::OkStatus();
}

double Array::tolerance() const {
  switch (type_) {
    case xla::F64:
      return 1e-10;
    case xla::F32:
      return 5e-5;
    case xla::F16:
      return 2e-3;
    case xla::BF16:
      return 1.6e-2;
    default:
      return 0;
  }
}

double Array::GetFloat(size_t index) const {
  switch (type_) {
    case xla::F64:
      return reinterpret_cast<const double*>(data())[index];
    case xla::F32:
      return reinterpret_cast<const float*>(data())[index];
    case xla::F16:
      return static_cast<float>(reinterpret_cast<xla::half*>(data())[index]);
    default:
      return static_cast<float>(
          reinterpret_cast<xla::bfloat16*>(data())[index]);
  }
}

void Array::SetFloat(size_t index, double value) {
  switch (type_) {
    case xla::F64:
      reinterpret_cast<double*>(data())[index] = value;
      break;
    case xla::F32:
      reinterpret_cast<float*>(data())[index] = value;
      break;
    case xla::F16:
      reinterpret_cast<xla::half*>(data())[index] = xla::half(value);
      break;
    default:
      reinterpret_cast<xla::bfloat16*>(data())[index] = xla::bfloat16(value);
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
  const auto type = static_cast<xla::PrimitiveType>(type_);
  // Unsigned integers are mostly random keys, or pixels.
  const uint64_t mask = type == xla::PRED ? 1
                        : xla::primitive_util::IsUnsignedIntegralType(type)
                            ? ~uint64_t{0}
                            : 7;
  for (size_t offset = 0; offset < bytes(); offset += width_) {
    const uint64_t value = random() & mask;
    std::memcpy(data() + offset, &value, width_);
  }
}

void Array::Perturb(uint64_t seed) {
  std::mt19937_64 random(seed);
  for (size_t i = 0; i < num_floats(); ++i) {
    // An infinity would become NaN.
    const bool flips = (random() & 1) && std::isfinite(GetFloat(i));
    data()[i * width_] ^= static_cast<std::byte>(flips);
  }
}

}  // namespace xla_ml
