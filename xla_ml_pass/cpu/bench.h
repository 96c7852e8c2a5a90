#ifndef XLA_ML_PASS_CPU_BENCH_H_
#define XLA_ML_PASS_CPU_BENCH_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/cpu/measurement.h"

namespace xla_ml {

// Stock XLA's program for one module, with inputs and the outputs that they
// give, against which any number of plans can be measured. Every program runs
// on the same buffers and the same thread pool.
class Bench {
 public:
  // Gives a new copy of the input. A clone need not compile to the very same
  // program.
  using Loader = std::function<absl::StatusOr<ModulePtr>()>;

  // Compiles the input with stock XLA, and runs it on the arguments in
  // `arguments_folder`, if one is named. The others are made from `seed`.
  static absl::StatusOr<std::unique_ptr<Bench>> Create(
      Loader load, uint64_t seed, const std::string& arguments_folder);
  virtual ~Bench() = default;

  // Compiles a program, checks its outputs and, given `timer`, times it. One
  // that would build the same code as stock XLA's scores exactly 1.
  virtual absl::StatusOr<Measurement> Measure(
      Program program, std::optional<TimerOptions> timer) = 0;

  // Compiles a lowered module and runs it once. Gives each array, row by row.
  virtual absl::StatusOr<std::vector<std::string>> Outputs(
      ModulePtr lowered) = 0;

  // Compares the outputs of the plan that was measured last, without a timer,
  // with those of XLA's interpreter. That tells whose fault a mismatch is.
  virtual absl::StatusOr<Agreement> CompareWithInterpreter() = 0;

  // Runs stock XLA's program once more, for what that does on the side.
  virtual absl::Status RunStock() = 0;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_BENCH_H_
