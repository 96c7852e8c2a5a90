#include "xla_ml_pass/cpu/buffers.h"

#include <cstdlib>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "xla/primitive_util.h"
#include "xla/shape_util.h"
#include "xla_ml_pass/support/limits.h"

namespace xla_ml {
namespace {

ElementKind KindOfType(xla::PrimitiveType type) {
  if (type == xla::F64 || type == xla::F32 || type == xla::F16)
    return ElementKind::kFloat;
  if (type == xla::BF16) return ElementKind::kBfloat;
  if (type == xla::PRED) return ElementKind::kBool;
  return xla::primitive_util::IsUnsignedIntegralType(type)
             ? ElementKind::kUnsigned
             : ElementKind::kOther;
}

}  // namespace

absl::StatusOr<std::shared_ptr<std::byte>> AllocateBuffer(size_t bytes) {
  constexpr size_t kPage = 4096;
  void* data = bytes < static_cast<size_t>(MostMemoryBytes())
                   ? std::aligned_alloc(kPage, (bytes / kPage + 1) * kPage)
                   : nullptr;
  if (data == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("running the module needs a buffer of ", bytes >> 20,
                     " MiB, which is past ", DescribeMemoryLimit()));
  }
  std::memset(data, 0, bytes);
  return std::shared_ptr<std::byte>(static_cast<std::byte*>(data), std::free);
}

absl::Status AppendArrays(const xla::Shape& shape, std::vector<Array>& arrays) {
  if (shape.IsTuple()) {
    for (const xla::Shape& part : shape.tuple_shapes())
      ABSL_RETURN_IF_ERROR(AppendArrays(part, arrays));
    return absl::OkStatus();
  }
  if (shape.IsToken()) return absl::OkStatus();
  if (!shape.IsArray() || shape.is_dynamic()) {
    return absl::UnimplementedError(
        absl::StrCat("cannot run a module with an argument or result of shape ",
                     shape.ToString(), "; give it static shapes"));
  }
  xla::PrimitiveType type = shape.element_type();
  if (xla::primitive_util::IsComplexType(type))
    type = xla::primitive_util::ComplexComponentType(type);
  const size_t bytes = xla::ShapeUtil::ByteSizeOf(shape);
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> data, AllocateBuffer(bytes));
  arrays.emplace_back(
      KindOfType(type), xla::primitive_util::ByteWidth(type),
      std::vector(shape.dimensions().begin(), shape.dimensions().end()),
      std::move(data), bytes);
  return absl::OkStatus();
}

}  // namespace xla_ml
