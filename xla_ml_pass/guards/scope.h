#ifndef XLA_ML_PASS_GUARDS_SCOPE_H_
#define XLA_ML_PASS_GUARDS_SCOPE_H_

#include "absl/strings/string_view.h"

namespace xla {
class HloModule;
}  // namespace xla

namespace xla_ml {

// Why every action is masked on the module: nothing here could check that it
// keeps its meaning. Empty for most modules.
absl::string_view WhyNoActions(const xla::HloModule& module);

// The same for our own rewrites, which fewer modules can take.
absl::string_view WhyNoSites(const xla::HloModule& module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_GUARDS_SCOPE_H_
