#ifndef XLA_ML_PASS_FRONTENDS_WORKER_SURVEYING_H_
#define XLA_ML_PASS_FRONTENDS_WORKER_SURVEYING_H_

#include "xla_ml_pass/frontends/worker/deciders.h"

namespace xla_ml {

absl::StatusOr<message::Surveyed> AnswerSurvey(
    const Problem& problem, Deciders& deciders,
    const message::SurveySites& request, xla::HloModule& module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_WORKER_SURVEYING_H_
