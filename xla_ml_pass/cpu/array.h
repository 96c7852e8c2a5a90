// This needs nothing of XLA's, so programs that run in jaxlib get the same
// arguments from it.

#ifndef XLA_ML_PASS_CPU_ARRAY_H_
#define XLA_ML_PASS_CPU_ARRAY_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <vector>

namespace xla_ml {

// As NumPy has them. Floats of under 16 bits count as kOther.
enum class ElementKind : char {
  kFloat = 'f',
  kBfloat = 'B',
  kBool = 'b',
  kUnsigned = 'u',
  kOther = 'i'
};

// How generated floats are spread. Programs differ in which they survive.
enum class FloatRange { kSigned, kPositive, kSmallPositive };

// One array of a program's arguments or results. A complex number counts as
// two floats.
class Array {
 public:
  // `width` is the bytes of one element.
  Array(ElementKind kind, size_t width, const std::vector<int64_t>& dimensions,
        std::shared_ptr<std::byte> data, size_t bytes);

  std::byte* data() const { return data_.get(); }
  size_t bytes() const { return bytes_; }

  // All other types are compared by their bytes.
  bool is_float() const {
    return kind_ == ElementKind::kFloat || kind_ == ElementKind::kBfloat;
  }
  bool is_narrow() const { return is_float() && width_ == 2; }
  // The error that reassociation may leave in floats, relative to the largest.
  double tolerance() const;
  size_t num_floats() const { return is_float() ? bytes() / width_ : 0; }
  double GetFloat(size_t index) const;

  // Signed integers are small, since they are mostly indices and trip counts.
  void FillRandomly(FloatRange range, std::mt19937_64& random);

  // Flips the last bit of every other float or so. A second call flips them
  // back.
  void Perturb();

 private:
  void SetFloat(size_t index, double value);

  ElementKind kind_;
  size_t width_;
  double scale_ = 1;
  std::shared_ptr<std::byte> data_;
  size_t bytes_;
};

size_t CountNonFinite(const std::vector<Array>& arrays);

// NaN would hide a wrong result, so this looks for arguments that give none.
// `run` returns the CountNonFinite of the results, or nothing if it failed,
// which ends the search. Its last run is on the arguments that this leaves.
void ChooseArguments(std::vector<Array>& arguments, uint64_t seed,
                     const std::function<std::optional<size_t>()>& run);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_ARRAY_H_
