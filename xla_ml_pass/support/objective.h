#ifndef XLA_ML_PASS_SUPPORT_OBJECTIVE_H_
#define XLA_ML_PASS_SUPPORT_OBJECTIVE_H_

#include <optional>
#include <string_view>

namespace xla_ml {

// What a plan minimises: measured time, the temporary bytes of XLA's buffer
// assignment, or the instructions in the final module.
enum class Objective { kRuntime, kMemory, kSize };

inline std::optional<Objective> ParseObjective(std::string_view name) {
  if (name == "runtime") return Objective::kRuntime;
  if (name == "memory") return Objective::kMemory;
  if (name == "size") return Objective::kSize;
  return std::nullopt;
}

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SUPPORT_OBJECTIVE_H_
