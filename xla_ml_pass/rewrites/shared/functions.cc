#include "xla_ml_pass/rewrites/shared/functions.h"

#include <cmath>

#include "absl/strings/numbers.h"

namespace xla_ml {
namespace {

using xla::Select;
using Coefficients = std::vector<double>;

// The hexadecimal digits after the point.
constexpr absl::string_view kTwoOverPi =
    "A2F9836E4E441529FC2757D1F534DDC0DB6295993C439041FE5163AB";
constexpr absl::string_view kQuarterPi =
    "C90FDAA22168C234C4C6628B80DC1CD129024E088A67CC74";
constexpr absl::string_view kLogOfTwo = "B17217F7D1CF79ABC9E3B39803F2F6AF";
constexpr uint64_t kSignBit = uint64_t{1} << 63;
// A product of so many bits and an f32 is exact in f64.
constexpr int kBesideSingle = 29;

// The part of a number that lies in some of its bits.
double Bits(absl::string_view digits, int first, int count) {
  double sum = 0;
  for (int bit = first; bit < first + count; ++bit) {
    int digit = 0;
    CHECK(absl::SimpleHexAtoi(digits.substr(bit / 4, 1), &digit));
    sum += std::ldexp((digit >> (3 - bit % 4)) & 1, -bit - 1);
  }
  return sum;
}

// The polynomial that meets `function` at Chebyshev's points of [0, end].
Coefficients Fit(long double (*function)(long double), double end, int terms) {
  std::vector<long double> points, slopes, sum(terms);
  for (int i = 0; i < terms; ++i) {
    points.push_back(end * (1 - std::cos(M_PIl * (i + 0.5L) / terms)) / 2);
    slopes.push_back(function(points[i]));
  }
  for (int k = 1; k < terms; ++k) {
    for (int i = terms - 1; i >= k; --i)
      slopes[i] = (slopes[i] - slopes[i - 1]) / (points[i] - points[i - k]);
  }
  for (int k = terms - 1; k >= 0; --k) {
    for (int i = terms - 1; i >= 0; --i)
      sum[i] = (i > 0 ? sum[i - 1] : slopes[k]) - points[k] * sum[i];
  }
  return {sum.begin(), sum.end()};
}

// Of sine or cosine, from the power `first` on, in the square of the argument.
Coefficients Taylor(int first, int terms) {
  Coefficients found;
  double term = 1;
  for (int power = 1; power < first + 2 * terms; ++power) {
    term /= power % 2 == 0 ? -power : power;
    if (power >= first && (power - first) % 2 == 0) found.push_back(term);
  }
  return found;
}

XlaOp Full(XlaOp like, double value) { return xla::FullLike(like, value); }

XlaOp Polynomial(XlaOp x, const Coefficients& coefficients) {
  XlaOp sum = Full(x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;)
    sum = sum * x + coefficients[i];
  return sum;
}

XlaOp AsBits(XlaOp x) { return xla::BitcastConvertType(x, xla::U64); }
XlaOp AsDouble(XlaOp bits) { return xla::BitcastConvertType(bits, xla::F64); }
XlaOp Double(XlaOp x) { return xla::ConvertElementType(x, xla::F64); }
XlaOp Single(XlaOp x) { return xla::ConvertElementType(x, xla::F32); }
XlaOp WithSignOf(XlaOp size, XlaOp x) {
  return AsDouble(AsBits(size) | (AsBits(x) & kSignBit));
}

// A conversion would flush a denormal, and the C library reads its bits.
XlaOp ExactlyDouble(XlaOp x) {
  const XlaOp bits = xla::BitcastConvertType(x, xla::S32) & INT32_MAX;
  return Select(bits < (1 << 23),
                WithSignOf(Double(bits) * 0x1p-149, Double(x)), Double(x));
}

// Terms that add up to x / 2 pi, but for whole turns. All but the last are
// exact.
std::vector<XlaOp> Turns(XlaOp x, Reach reach) {
  const auto factor = [](int part, int bits) {
    return Bits(kTwoOverPi, part * kBesideSingle, bits) / 4;
  };
  if (reach == Reach::kNear)
    return {x * factor(0, kBesideSingle), x * factor(1, 53)};
  // From here on, the first two parts give only whole turns.
  const XlaOp is_huge = xla::Abs(x) > 0x1p83;
  std::vector<XlaOp> terms;
  for (int part = 0; part < 4; ++part) {
    const int bits = part < 3 ? kBesideSingle : 53;
    const XlaOp term = x * Select(is_huge, Full(x, factor(part + 2, bits)),
                                  Full(x, factor(part, bits)));
    terms.push_back(part < 3 ? term - xla::RoundNearestEven(term) : term);
  }
  return terms;
}

// The sine or cosine of an f32, in f64 and to 1e-8 of its size.
XlaOp WaveOfSingle(XlaOp single, Reach reach, bool is_cosine) {
  static const Coefficients sine = Fit(
      [](long double square) {
        return std::sin(2 * M_PIl * std::sqrt(square)) / std::sqrt(square);
      },
      1.0 / 16, 5);
  // Adding it rounds to halves, and leaves their count in the last bits.
  constexpr double kHalves = 0x1.8p51;
  const XlaOp x = Double(single);
  const std::vector<XlaOp> terms = Turns(x, reach);
  XlaOp turns = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) turns = turns + terms[i];
  const XlaOp rounded = (is_cosine ? turns + 0.25 : turns) + kHalves;
  const XlaOp zero = is_cosine ? rounded - kHalves - 0.25 : rounded - kHalves;
  XlaOp rest = terms[0] - zero;
  for (size_t i = 1; i < terms.size(); ++i) rest = rest + terms[i];
  return AsDouble(AsBits(rest) ^ (AsBits(rounded) << 63)) *
         Polynomial(rest * rest, sine);
}

XlaOp WaveOfDouble(XlaOp x, bool is_cosine) {
  constexpr double kWholes = 0x1.8p52;
  // A product of so many bits and a count of quarter turns is exact.
  constexpr int kBits = 27;
  const XlaOp rounded = x * M_2_PI + kWholes, quarters = rounded - kWholes;
  const auto part = [&](int i) {
    return quarters * (2 * Bits(kQuarterPi, i * kBits, i < 4 ? kBits : 53));
  };
  XlaOp high = x - part(0) - part(1), low = -part(4);
  for (int i : {2, 3}) {
    const XlaOp term = part(i), next = high - term;
    low = low + ((high - next) - term);
    high = next;
  }
  const XlaOp square = high * high;
  const XlaOp sine =
      high + (low + high * square * Polynomial(square, Taylor(3, 8)));
  const XlaOp cosine =
      (square * Polynomial(square, Taylor(2, 8)) - high * low) + 1;
  const XlaOp quadrant = is_cosine ? AsBits(rounded) + 1 : AsBits(rounded);
  return AsDouble(AsBits(Select((quadrant & 1) == 0, sine, cosine)) ^
                  ((quadrant & 2) << 62));
}

XlaOp Wave(XlaOp x, Reach reach, bool is_cosine) {
  return TypeOf(x) == xla::F64 ? WaveOfDouble(x, is_cosine)
                               : Single(WaveOfSingle(x, reach, is_cosine));
}

// An odd function is its argument at a zero of either sign, and at a denormal.
XlaOp KeepingZeros(XlaOp x, XlaOp odd) { return Select(x == 0, x, odd); }

// In f64, and to 1e-8 of its size.
XlaOp Angle(XlaOp y, XlaOp x) {
  static const Coefficients series = Fit(
      [](long double square) {
        return std::atan(std::sqrt(square)) / std::sqrt(square);
      },
      1, 11);
  const XlaOp rise = xla::Abs(y), run = xla::Abs(x),
              is_steep = xla::Gt(rise, run);
  const XlaOp less = Select(is_steep, run, rise),
              more = Select(is_steep, rise, run);
  const XlaOp slope = Select(
      more == 0, less, Select(xla::Eq(less, more), Full(x, 1), less / more));
  XlaOp angle = slope * Polynomial(slope * slope, series);
  angle = Select(is_steep, Full(x, M_PI_2) - angle, angle);
  angle = Select((AsBits(x) & kSignBit) == 0, angle, Full(x, M_PI) - angle);
  return WithSignOf(angle, y);
}

// log(x) + small.
XlaOp LogarithmPlus(XlaOp x, std::optional<XlaOp> small) {
  const auto bits = [](double value) {
    return absl::bit_cast<uint64_t>(value);
  };
  // x = 2^exponent * (1 + f), with 1 + f within a factor of sqrt(2) from 1.
  const XlaOp shifted = AsBits(x) + (bits(1) - bits(M_SQRT1_2));
  const XlaOp exponent =
      AsDouble((shifted >> 52) | bits(0x1p52)) - (0x1p52 + 1023);
  const XlaOp f =
      AsDouble((shifted & ((uint64_t{1} << 52) - 1)) + bits(M_SQRT1_2)) - 1;
  // log(1 + f) = 2 atanh(s), in a form whose leading term f is exact.
  const XlaOp s = f / (f + 2), square = s * s, half_square = f * f * 0.5;
  Coefficients series;
  for (int power = 3; power <= 21; power += 2) series.push_back(2.0 / power);
  XlaOp tail = exponent * Bits(kLogOfTwo, 40, 53);
  if (small.has_value()) tail = tail + *small;
  tail = s * (half_square + square * Polynomial(square, series)) + tail;
  const XlaOp found =
      exponent * Bits(kLogOfTwo, 0, 40) + (f - (half_square - tail));
  return Select(x > 0, Select(x < INFINITY, found, x),
                Select(x == 0, Full(x, -INFINITY), Full(x, NAN)));
}

}  // namespace

bool IsReplaceable(const Instruction* x) {
  return Size(x) > 0 && !x->has_result_accuracy() &&
         !x->GetModule()->config().debug_options().xla_cpu_enable_fast_math();
}

bool IsReadOnce(const Instruction* x) {
  if (x->user_count() != 1) return false;
  const Instruction* user = x->users()[0];
  if (user->IsElementwise() || user->opcode() == Op::kReshape)
    return user->IsRoot() || IsReadOnce(user);
  return user->opcode() == Op::kReduce ||
         (!IsFusible(user) && user->opcode() != Op::kDynamicUpdateSlice);
}

XlaOp Sine(XlaOp x, Reach reach) {
  return KeepingZeros(x, Wave(x, reach, /*is_cosine=*/false));
}

XlaOp Cosine(XlaOp x, Reach reach) {
  return Wave(x, reach, /*is_cosine=*/true);
}

// As XLA's own: the size may overflow where its product with a wave does not.
XlaOp ComplexExponential(XlaOp z, Reach reach) {
  const XlaOp angle = xla::Imag(z), size = xla::Exp(xla::Real(z));
  const XlaOp root = xla::Exp(xla::Real(z) * 0.5);
  const auto scaled = [&](XlaOp wave) {
    return Select(size == INFINITY, root * wave * root, size * wave);
  };
  // Kernels of complex numbers are not vectorised.
  const XlaOp real = Barrier(scaled(Cosine(angle, reach)));
  return xla::Complex(real, Barrier(Select(angle == 0, Full(angle, 0),
                                           scaled(Sine(angle, reach)))));
}

XlaOp Tangent(XlaOp x, Reach reach) {
  const XlaOp sine = WaveOfSingle(x, reach, /*is_cosine=*/false);
  return KeepingZeros(
      x, Single(sine / WaveOfSingle(x, reach, /*is_cosine=*/true)));
}

XlaOp ArcTangent(XlaOp y, XlaOp x) {
  const XlaOp rise = ExactlyDouble(y);
  return Single(Angle(rise, ExactlyDouble(x)));
}

XlaOp Logarithm(XlaOp x) { return LogarithmPlus(x, std::nullopt); }

XlaOp LogarithmOfOnePlus(XlaOp x) {
  const XlaOp sum = x + 1;
  return KeepingZeros(x, LogarithmPlus(sum, (x - (sum - 1)) / sum));
}

XlaOp Remainder(XlaOp x, XlaOp y) {
  const XlaOp whole = xla::Abs(Double(x)), part = xla::Abs(Double(y));
  const XlaOp times = xla::Floor(whole / part);
  // Each half of the divisor has an exact product with the quotient.
  const XlaOp high = AsDouble(AsBits(part) & (~uint64_t{0} << 27));
  XlaOp rest = whole - times * high - times * (part - high);
  // The quotient may have been rounded up to a whole number.
  rest = Select(rest < 0, rest + part, rest);
  return Select(
      times == 0, x,
      xla::ConvertElementType(WithSignOf(rest, Double(x)), TypeOf(x)));
}

}  // namespace xla_ml
