#ifndef XLA_ML_PASS_CPU_REFERENCE_H_
#define XLA_ML_PASS_CPU_REFERENCE_H_

#include "absl/status/statusor.h"

namespace xla {
class HloModule;
}

namespace xla_ml {

// Has the module compute in f64 and c128 what it computed in narrower floats.
// Its signature stays, so its results are rounded once, at the end. Returns
// whether it had any such floats. After an error the module is of no use.
absl::StatusOr<bool> WidenFloats(xla::HloModule& module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_REFERENCE_H_
