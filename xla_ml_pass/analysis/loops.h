#ifndef XLA_ML_PASS_ANALYSIS_LOOPS_H_
#define XLA_ML_PASS_ANALYSIS_LOOPS_H_

#include <optional>

namespace xla {
class HloInstruction;
}

namespace xla_ml {

// The trips of a counted loop, read off its condition in constant time. XLA's
// own analysis runs the interpreter, which is too slow for every step.
std::optional<double> CountedTrips(const xla::HloInstruction& loop);

// Notes in the module that a run took so many trips each time it came here.
void NoteTrips(xla::HloInstruction& loop, double trips);

// The counted trips, or else the noted ones, or else a guess.
double ExpectedTrips(const xla::HloInstruction& loop);

// The bytes of loop state that the body replaces whole on each trip. Invariants
// and arrays that are filled slice by slice do not count.
double CarriedBytes(const xla::HloInstruction& loop);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_LOOPS_H_
