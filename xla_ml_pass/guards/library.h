// XLA hands large reductions to YNNPACK, with the operations around them. The
// library has its own exp, log and the like, and its 8-bit integers saturate.
// In some versions its maximum and minimum drop a NaN, and it leaves out the
// roundings to bf16 inside a call.

#ifndef XLA_ML_PASS_GUARDS_LIBRARY_H_
#define XLA_ML_PASS_GUARDS_LIBRARY_H_

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {

// The library has its own versions of these.
inline constexpr Op kLibraryFunctions[] = {
    Op::kCos,   Op::kErf,   Op::kExp,  Op::kExpm1, Op::kLog, Op::kLog1p,
    Op::kPower, Op::kRsqrt, Op::kSign, Op::kSin,   Op::kTan, Op::kTanh};

// A maximum or minimum of floats, elementwise or over an axis.
bool IsExtremum(const Instruction* x);

// Whether the library's result can be another than that of generated code,
// beyond the order of a sum.
bool DiffersInLibrary(const Instruction* x);

// What XLA will give to the library, in a module that is simplified.
absl::flat_hash_set<const Instruction*> InLibrary(xla::HloModule& module);

// For an instruction that DiffersInLibrary.
absl::Status KeepOutOfLibrary(Instruction* x);

// Whether a call has a rounding to bf16 inside. Taken apart, it could be less
// precise than stock XLA's, and without the rounding it could be more so.
bool HasRoundingCall(xla::HloModule& module);

// The first hides each such call from our rewrites, and the second undoes that.
absl::Status FreezeRoundingCalls(xla::HloModule& module);
absl::Status ThawRoundingCalls(xla::HloModule& module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_GUARDS_LIBRARY_H_
