#ifndef XLA_ML_PASS_CPU_ARRAY_H_
#define XLA_ML_PASS_CPU_ARRAY_H_

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <random>
#include <vector>

#include "absl/status/statusor.h"

namespace xla {
class Shape;
}

namespace xla_ml {

// Page-aligned memory.
class Buffer {
 public:
  // Fails, where the kernel would kill us later, if the machine lacks the room.
  static absl::StatusOr<Buffer> Allocate(size_t bytes);

  Buffer() = default;
  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };
  std::unique_ptr<std::byte, Free> data_;
  size_t size_ = 0;
};

// How generated floats are spread. Programs differ in which they survive.
enum class FloatRange { kSigned, kPositive, kSmallPositive };

// One array of a program's arguments or results. A complex number counts as
// two floats.
class Array {
 public:
  // One for each array in `shape`, in XLA's order.
  static absl::Status AppendAll(const xla::Shape& shape,
                                std::vector<Array>& arrays);

  std::byte* data() const { return buffer_.data(); }
  size_t bytes() const { return buffer_.size(); }

  // Floats of 16 bits or more. All other types are compared by their bytes.
  bool is_float() const { return tolerance() > 0; }
  bool is_narrow() const { return is_float() && width_ == 2; }
  // The error that reassociation may leave, relative to the largest element.
  double tolerance() const;
  size_t num_floats() const { return is_float() ? bytes() / width_ : 0; }
  double GetFloat(size_t index) const;

  // Signed integers are small, since they are mostly indices and trip counts.
  void FillRandomly(FloatRange range, std::mt19937_64& random);

  // Flips the last bit of every other float or so; again with the same `seed`,
  // it flips them back.
  void Perturb(uint64_t seed);

 private:
  void SetFloat(size_t index, double value);

  int type_ = 0;  // An xla::PrimitiveType.
  size_t width_ = 1;
  double scale_ = 1;
  Buffer buffer_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_ARRAY_H_
