#ifndef XLA_ML_PASS_REWRITES_SCAN_IN_LOOP_H_
#define XLA_ML_PASS_REWRITES_SCAN_IN_LOOP_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// XLA writes a cumulative sum as a window over all earlier elements. This makes
// it a loop over rows, with linear work:
//
//   y = reduce-window(x), window={size=n pad=(n-1)_0}
//   =>
//   while (i < n) { total += x[i]; y[i] = total; }
extern const Rewrite kScanInLoop;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SCAN_IN_LOOP_H_
