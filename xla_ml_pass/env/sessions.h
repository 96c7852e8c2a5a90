#ifndef XLA_ML_PASS_ENV_SESSIONS_H_
#define XLA_ML_PASS_ENV_SESSIONS_H_

#include <memory>

#include "xla_ml_pass/driver/problem.h"
#include "xla_ml_pass/support/json.h"

namespace xla_ml {

// The environment's episodes. A request's "call" says what to do, and the
// client numbers each "session".
//
//   spaces         the actions, the observations and the XLA version
//   add_benchmark  loads the file "module", with a "name" for messages, its
//                  "threads" and perhaps a folder of its "arguments"
//   start          begins "session" on the latest benchmark, then as "step"
//   step           takes "actions", masked ones too if "force", then computes
//                  "observations". An error in an action ends the session
//   fork           copies "session" to "copy"
//   end            forgets "session"
//   features       the feature record of the file "module", perhaps with its
//                  "embeddings"
class Sessions {
 public:
  // `problem` must outlive the result.
  static std::unique_ptr<Sessions> Create(const Problem& problem);

  virtual ~Sessions() = default;

  virtual absl::StatusOr<Json::Value> Handle(const Json::Value& request) = 0;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ENV_SESSIONS_H_
