#ifndef XLA_ML_PASS_SUPPORT_VERSION_H_
#define XLA_ML_PASS_SUPPORT_VERSION_H_

#include <string>

namespace xla_ml {

// XLA has no version of its own: it goes by the wheel that we build against.
inline std::string XlaVersion() { return "tensorflow-2.22.0"; }

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SUPPORT_VERSION_H_
