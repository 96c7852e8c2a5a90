#ifndef XLA_ML_PASS_GUARDS_MATCHED_TERMS_H_
#define XLA_ML_PASS_GUARDS_MATCHED_TERMS_H_

#include "absl/status/status.h"

namespace xla {
class HloModule;
}  // namespace xla

namespace xla_ml {

// XLA computes a cheap value again in each kernel that reads it, and LLVM may
// fuse another multiply with the add in each. This gives a buffer to each term
// that is compared with itself, where a rewrite may have led to that. A
// ValueGuard must be watching the module.
absl::Status BufferMatchedTerms(xla::HloModule& module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_GUARDS_MATCHED_TERMS_H_
