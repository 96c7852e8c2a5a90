// A site as a module of its own, so that its choices can be timed without the
// rest of the program.
//
//   c = exp(dot(a, b)), in a loop    =>    repeat 200 times: exp(dot(p0, p1))

#ifndef XLA_ML_PASS_DRIVER_CUT_OUT_H_
#define XLA_ML_PASS_DRIVER_CUT_OUT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

struct CutOut {
  std::unique_ptr<xla::HloModule> module;
  // The anchor's copy.
  Instruction* anchor = nullptr;
  // The loop that repeats it in place of the program's own, if there is one.
  Instruction* stand_in = nullptr;
  // What was copied, in the program.
  Instructions members;
};

// The site's region with all that XLA could fuse it with, or the whole loop
// around it if that is small. Its inputs become parameters. Whatever their
// values, it runs for long enough to be timed and soon ends.
absl::StatusOr<CutOut> CutSiteOut(const Site& site, const Weights& weights);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_CUT_OUT_H_
