#ifndef XLA_ML_PASS_FRONTENDS_WORKER_MINING_H_
#define XLA_ML_PASS_FRONTENDS_WORKER_MINING_H_

#include "absl/status/statusor.h"
#include "xla_ml_pass/frontends/messages.h"

namespace xla {
class HloModule;
}  // namespace xla

namespace xla_ml {

absl::StatusOr<message::Mined> AnswerMine(const message::Mine& request,
                                          xla::HloModule& module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_WORKER_MINING_H_
