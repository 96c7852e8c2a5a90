// A .npy file is "\x93NUMPY", two version bytes, the header's length (2 bytes
// in version 1, else 4), the header as a Python dict, and the elements.

#include "xla_ml_pass/cpu/arguments.h"

#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "xla/literal.h"
#include "xla/primitive_util.h"
#include "xla/shape_util.h"
#include "xla_ml_pass/support/files.h"

namespace xla_ml {
namespace {

// NumPy saves a type that it lacks, such as bf16, as raw bytes: "V2".
std::string NumpyType(xla::PrimitiveType type) {
  namespace util = xla::primitive_util;
  const char* kind = type == xla::PRED                               ? "b"
                     : util::BitWidth(type) < 8                      ? "V"
                     : util::IsComplexType(type)                     ? "c"
                     : util::IsSignedIntegralType(type)              ? "i"
                     : util::IsUnsignedIntegralType(type)            ? "u"
                     : type == xla::F16 || util::BitWidth(type) > 16 ? "f"
                                                                     : "V";
  return absl::StrCat(kind, util::ByteWidth(type));
}

absl::string_view Between(absl::string_view text, absl::string_view start,
                          char end) {
  const size_t found = text.find(start);
  if (found == text.npos) return "?";
  text.remove_prefix(found + start.size());
  return text.substr(0, text.find(end));
}

absl::StatusOr<std::string> ParseNpy(absl::string_view bytes,
                                     const xla::Shape& shape) {
  if (!absl::ConsumePrefix(&bytes, "\x93NUMPY") || bytes.size() < 6) {
    return absl::InvalidArgumentError("it is not a file from numpy.save");
  }
  const size_t length_bytes = bytes[0] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 2, length_bytes);
  bytes.remove_prefix(2 + length_bytes);
  const std::string header =
      absl::StrReplaceAll(bytes.substr(0, length), {{" ", ""}});
  bytes.remove_prefix(std::min<size_t>(length, bytes.size()));

  absl::string_view type = Between(header, "'descr':'", '\'');
  if (!absl::ConsumePrefix(&type, "<")) absl::ConsumePrefix(&type, "|");
  const std::string found = absl::StrCat(
      type, "[", absl::StripSuffix(Between(header, "'shape':(", ')'), ","),
      "]");
  const std::string wanted =
      absl::StrCat(NumpyType(shape.element_type()), "[",
                   absl::StrJoin(shape.dimensions(), ","), "]");
  if (found != wanted) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it holds ", found, ", but the module takes ", shape.ToString(),
        " (in NumPy's terms ", wanted, "); save it with that type and shape"));
  }

  xla::Shape saved = xla::ShapeUtil::MakeShapeWithDescendingLayout(
      shape.element_type(), shape.dimensions());
  if (absl::StrContains(header, "'fortran_order':True")) {
    absl::c_reverse(*saved.mutable_layout()->mutable_minor_to_major());
  }
  if (static_cast<int64_t>(bytes.size()) != xla::ShapeUtil::ByteSizeOf(saved)) {
    return absl::InvalidArgumentError(
        "it is cut short or damaged; save it again");
  }
  const xla::Literal value =
      xla::BorrowingLiteral(bytes.data(), saved).Relayout(shape.layout());
  return std::string(static_cast<const char*>(value.untyped_data()),
                     value.size_bytes());
}

}  // namespace

absl::StatusOr<std::map<size_t, std::string>> ReadArguments(
    const std::string& folder, const std::vector<xla::Shape>& parameters) {
  std::vector<xla::Shape> shapes;
  for (const xla::Shape& parameter : parameters) {
    xla::ShapeUtil::ForEachSubshape(
        parameter, [&](const xla::Shape& part, const xla::ShapeIndex&) {
          if (part.IsArray()) shapes.push_back(part);
        });
  }
  std::map<size_t, std::string> arguments;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(folder, error)) {
    const std::filesystem::path& path = file.path();
    // A Mac leaves a hidden "._0.npy" beside each file that it copies.
    if (!absl::EqualsIgnoreCase(path.extension().string(), ".npy") ||
        absl::StartsWith(path.filename().string(), ".")) {
      continue;
    }
    size_t index;
    if (!absl::SimpleAtoi(path.stem().string(), &index) ||
        index >= shapes.size()) {
      return absl::InvalidArgumentError(
          absl::StrCat(path.string(), ": the module takes ", shapes.size(),
                       " arrays; name each file by its position, from 0.npy"));
    }
    ABSL_ASSIGN_OR_RETURN(const std::string bytes,
                          ReadFile(path, MostMemoryBytes()));
    absl::StatusOr<std::string> value = ParseNpy(bytes, shapes[index]);
    ABSL_RETURN_IF_ERROR(WithContext(path.string(), value.status()));
    arguments[index] = *std::move(value);
  }
  if (arguments.empty()) {
    return absl::NotFoundError(
        absl::StrCat(folder,
                     " is not a folder of arguments; save them there with "
                     "numpy.save, as 0.npy, 1.npy and so on"));
  }
  return arguments;
}

}  // namespace xla_ml
