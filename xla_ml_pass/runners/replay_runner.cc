#include "xla_ml_pass/runners/runner.h"

namespace xla_ml {
namespace {

class ReplayRunner : public Runner {
 public:
  explicit ReplayRunner(std::vector<int> actions)
      : actions_(std::move(actions)) {}

  absl::Status StartEpisode() override {
    next_ = 0;
    return absl::OkStatus();
  }

  absl::StatusOr<Decision> Decide(const Observation&) override {
    return Decision{next_ < actions_.size() ? actions_[next_++] : 0, {}};
  }

  bool is_replay() const override { return true; }

 private:
  const std::vector<int> actions_;
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Runner> MakeReplayRunner(std::vector<int> actions) {
  return std::make_unique<ReplayRunner>(std::move(actions));
}

}  // namespace xla_ml
