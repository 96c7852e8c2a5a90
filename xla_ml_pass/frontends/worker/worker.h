#ifndef XLA_ML_PASS_FRONTENDS_WORKER_WORKER_H_
#define XLA_ML_PASS_FRONTENDS_WORKER_WORKER_H_

#include <memory>

#include "xla_ml_pass/driver/problem.h"
#include "xla_ml_pass/frontends/message_json.h"
#include "xla_ml_pass/policy/runner.h"

namespace xla_ml {

// Answers the requests about one module at a time: all but the environment's.
// `problem` must outlive the result, and `make_embedded` can be null.
std::unique_ptr<Responder> MakeWorker(const Problem& problem,
                                      RunnerFactory make_embedded);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_WORKER_WORKER_H_
