// A program may compare a computed float with itself. The gradient of a maximum
// looks for the term that equals it, and so does a mask of the k largest:
//
//   d = x * x + y * y;  gradient = (d == max(d))
//
// Two copies of `d` may round otherwise, and then no term is found. So such a
// term has to be computed once.

#ifndef XLA_ML_PASS_ANALYSIS_MATCHES_H_
#define XLA_ML_PASS_ANALYSIS_MATCHES_H_

#include "xla_ml_pass/analysis/instructions.h"

namespace xla_ml {

struct Match {
  Instruction* term;
  // The comparison, and what hands the term on to its two sides.
  Instructions ways;
};

std::vector<Match> FindMatches(xla::HloModule& module);

// Whether copying the instructions that are `inside` could leave a comparison
// with two copies of its term.
bool PartsAMatch(const std::vector<Match>& matches, Test inside);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_MATCHES_H_
