#ifndef XLA_ML_PASS_FEATURES_WORK_H_
#define XLA_ML_PASS_FEATURES_WORK_H_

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

// Whether XLA's fusion is likely to leave the result in a buffer of its own.
bool IsMaterialized(const xla::HloInstruction& instruction, Kind kind);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FEATURES_WORK_H_
