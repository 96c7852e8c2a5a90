#ifndef XLA_ML_PASS_FRONTENDS_ENV_SESSIONS_H_
#define XLA_ML_PASS_FRONTENDS_ENV_SESSIONS_H_

#include <memory>

#include "xla_ml_pass/driver/problem.h"
#include "xla_ml_pass/frontends/message_json.h"

namespace xla_ml {

// Holds the environment's episodes. `problem` must outlive the result.
std::unique_ptr<Responder> MakeSessions(const Problem& problem);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_ENV_SESSIONS_H_
