#ifndef XLA_ML_PASS_POLICY_TRAINING_LOG_H_
#define XLA_ML_PASS_POLICY_TRAINING_LOG_H_

#include <optional>
#include <string>
#include <vector>

#include "xla_ml_pass/policy/runner.h"
#include "xla_ml_pass/policy/schema.h"

namespace xla_ml {

// The logit of an action that a sampling policy could not have taken.
inline constexpr float kImpossibleLogit = -1e9f;

// One episode, to be written in MLGO's log format (see docs/formats.md).
class TrainingLog {
 public:
  void Record(const Observation& observation, const Decision& decision);

  // `reward` goes to the last step. With none, the log has no scores.
  std::string Print(const Schema& schema, std::optional<float> reward) const;

 private:
  std::vector<std::string> records_;
  bool has_logits_ = false;
};

// The interactive channel speaks the same format, a piece at a time.
std::string ChannelPreamble(const Schema& schema);
std::string ObservationRecord(int step, absl::string_view bytes);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_POLICY_TRAINING_LOG_H_
