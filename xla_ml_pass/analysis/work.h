#ifndef XLA_ML_PASS_ANALYSIS_WORK_H_
#define XLA_ML_PASS_ANALYSIS_WORK_H_

namespace xla {
class HloInstruction;
class Shape;
}  // namespace xla

namespace xla_ml {

// Kinds of operation that differ in how XLA runs them.
enum Kind {
  kElementwise,
  kTranscendental,  // Also division: whatever is too dear to compute twice.
  kDot,
  kConvolution,
  kReduce,
  kWindow,
  kGather,
  kScatter,
  kSort,
  kDynamicSlice,  // And dynamic-update-slice.
  kMove,          // Transposes, pads, slices, concatenations.
  kOpaque,        // FFTs, custom calls, solvers.
  kNumKinds,
  kView = kNumKinds,  // Broadcasts, reshapes, iotas: only index arithmetic.
  kFree,              // Tuples, parameters, constants, control flow.
};

// XLA's own loops call the C library for these, an element at a time.
bool IsTrigonometric(const xla::HloInstruction& instruction);

Kind KindOf(const xla::HloInstruction& instruction);

// Both add up over tuples. Doubles, because trip counts multiply them.
double Elements(const xla::Shape& shape);
double Bytes(const xla::Shape& shape);

// Scalar operations in one execution.
double Operations(const xla::HloInstruction& instruction, Kind kind);

// Rough nanoseconds, good only for comparing parts of one program.
struct Prices {
  double OfOperation(const xla::HloInstruction& instruction, Kind kind) const {
    return IsTrigonometric(instruction) ? sine : operation[kind];
  }

  double launch;
  double byte;
  double sine;
  double operation[kNumKinds];
};

inline constexpr Prices kPrices = {
    60, 0.03, 4, {0.08, 0.7, 0.03, 0.04, 0.2, 0.5, 0.7, 3, 5, 0.1, 0.3, 5}};
// The features of whole modules were released with these, and policies that
// read them would decide otherwise with any others. Nothing new should use
// them.
inline constexpr Prices kModuleFeaturePrices = {
    40, 0.02, 5, {0.1, 1, 0.02, 0.04, 0.2, 0.5, 0.5, 2, 4, 0.1, 0.2, 5}};

// Whether XLA's fusion is likely to leave the result in a buffer of its own.
bool IsMaterialized(const xla::HloInstruction& instruction, Kind kind);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_WORK_H_
