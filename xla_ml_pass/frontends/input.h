#ifndef XLA_ML_PASS_FRONTENDS_INPUT_H_
#define XLA_ML_PASS_FRONTENDS_INPUT_H_

#include <memory>
#include <optional>
#include <string>

#include "xla_ml_pass/cost/cost_model.h"
#include "xla_ml_pass/cpu/bench.h"
#include "xla_ml_pass/module/module_io.h"

namespace xla_ml {

// A module as a user gave it, with what all plans for it can share: stock XLA's
// program, to measure and to predict against. The command line, the worker and
// the environment all go through this.
class Input {
 public:
  // `arguments` is a folder, or empty; the others are made from `seed`. With no
  // `flags`, XLA_FLAGS does not count: it would make a stored measurement or
  // state mean something else in another process.
  Input(ModuleSource source, int threads, std::string arguments,
        uint64_t seed = 0, const xla::DebugOptions* flags = nullptr);
  Input(const Input&) = delete;
  ~Input();

  // Whether it was made from the same, with the same bytes in its file.
  bool Is(const ModuleSource& source, int threads,
          const std::string& arguments) const;

  // A new copy. Other `flags` can stand in for its own.
  absl::StatusOr<ModulePtr> Load(
      const xla::DebugOptions* flags = nullptr) const;

  // ProfileLoops on its arguments, for a copy.
  absl::StatusOr<int> Profile(xla::HloModule& module) const;

  // Stock XLA's program is built and run when this is first called.
  absl::StatusOr<Bench*> GetBench();

  // `cost_model` is a file, or empty for the shipped one. `is_profiled` says
  // that the program's module went through Profile.
  absl::StatusOr<Prediction> Predict(const Program& program,
                                     const std::string& cost_model,
                                     bool is_profiled = false);

 private:
  const ModuleSource source_;
  const int threads_;
  const std::string arguments_;
  const uint64_t seed_;
  const std::unique_ptr<const xla::DebugOptions> flags_;
  std::unique_ptr<Bench> bench_;
  std::string cost_model_;
  std::optional<Predictor> predictor_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_INPUT_H_
