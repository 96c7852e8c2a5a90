#ifndef XLA_ML_PASS_SUPPORT_VERSION_H_
#define XLA_ML_PASS_SUPPORT_VERSION_H_

#include <string>

#include "tensorflow/c/c_api.h"

namespace xla_ml {

// XLA has no version of its own: it goes by the wheel that holds it.
inline std::string XlaVersion() {
  return std::string("tensorflow-") + TF_Version();
}

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SUPPORT_VERSION_H_
