#ifndef XLA_ML_PASS_ANALYSIS_EVALUATIONS_H_
#define XLA_ML_PASS_ANALYSIS_EVALUATIONS_H_

namespace xla {
class HloModule;
}

namespace xla_ml {

// If all that can be fused were, at how many different indices would one kernel
// evaluate the same instruction, at most? An estimate, in linear time.
double MostEvaluations(const xla::HloModule& module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_EVALUATIONS_H_
