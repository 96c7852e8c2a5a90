#ifndef XLA_ML_PASS_FRONTENDS_ENV_POSITION_H_
#define XLA_ML_PASS_FRONTENDS_ENV_POSITION_H_

#include <memory>
#include <optional>
#include <vector>

#include "xla_ml_pass/driver/walk.h"
#include "xla_ml_pass/frontends/env/benchmark.h"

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
  absl::StatusOr<Outcome> Take(const std::vector<Step>& steps, bool forces);

  const Problem& problem() const { return *problem_; }
  const Observation& observation() const { return now_.walk.observation(); }
  const Episode& episode() const { return now_.walk.episode(); }
  Benchmark& benchmark() const { return *benchmark_; }

  // Tells of each site at which a policy would be asked, or a step is taken, in
  // the pass that one more step about a site would join.
  absl::Status ListSites(Level level, Walk::Listener listen) const;

  // The module as --stage=rewritten and --stage=hlo would print it.
  absl::StatusOr<const xla::HloModule*> Rewritten();
  absl::StatusOr<const Program*> Lowered();

 private:
  struct Node {
    std::shared_ptr<xla::HloModule> module;
    Walk walk;

    // Before a change, so that other copies do not see it.
    void OwnModule();
  };

  // What is computed only when asked for, and holds until a step has an effect.
  struct Derived {
    ModulePtr rewritten;
    Program lowered;
  };

  Position(const Problem& problem, std::shared_ptr<Benchmark> benchmark,
           Node start);

  absl::StatusOr<bool> FollowSiteSteps();

  const Problem* problem_;
  std::shared_ptr<Benchmark> benchmark_;
  Node now_;
  // Steps about sites that follow each other share one pass, so one more goes
  // back to before them, and takes them all again.
  std::optional<Node> before_sites_;
  std::vector<Step> site_steps_;
  std::shared_ptr<Derived> derived_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_ENV_POSITION_H_
