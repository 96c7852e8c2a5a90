#ifndef XLA_ML_PASS_ENV_POSITION_H_
#define XLA_ML_PASS_ENV_POSITION_H_

#include <memory>
#include <optional>
#include <vector>

#include "xla_ml_pass/driver/episode_state.h"
#include "xla_ml_pass/env/benchmark.h"

namespace xla_ml {

// Where an episode stands that is driven from outside, a step at a time. It
// reaches the module that a replay of its steps would. Copies share their
// module until one rewrites it, so a copy costs little. After an error it must
// be thrown away.
class Position {
 public:
  // `problem` must outlive it and its copies.
  static absl::StatusOr<Position> Start(const Problem& problem,
                                        std::shared_ptr<Benchmark> benchmark);

  struct Outcome {
    std::vector<bool> was_taken;  // For each step: false if it was masked.
    bool had_effect = false;
  };

  // `forces` takes masked actions too, as a replay does.
  absl::StatusOr<Outcome> Step(const std::vector<int>& steps, bool forces);

  const Problem& problem() const { return *problem_; }
  const Observation& observation() const { return now_.state.observation(); }
  const Settings& settings() const { return now_.state.episode().settings; }
  Benchmark& benchmark() const { return *benchmark_; }

  // The module as --stage=rewritten and --stage=hlo would print it.
  absl::StatusOr<const xla::HloModule*> Rewritten();
  absl::StatusOr<xla::HloModule*> Lowered();

 private:
  struct Node {
    std::shared_ptr<xla::HloModule> module;
    EpisodeState state;

    void OwnModule();
  };

  // What is computed only when asked for, and holds until a step has an effect.
  struct Derived {
    ModulePtr rewritten;
    ModulePtr lowered;
  };

  Position(const Problem& problem, std::shared_ptr<Benchmark> benchmark,
           Node start);

  absl::StatusOr<bool> WalkPostponed();

  const Problem* problem_;
  std::shared_ptr<Benchmark> benchmark_;
  Node now_;
  // Decisions about sites that follow each other are taken in one walk, so one
  // more goes back to before them, and takes them all again.
  std::optional<Node> before_sites_;
  int steps_ = 0;
  std::shared_ptr<Derived> derived_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ENV_POSITION_H_
