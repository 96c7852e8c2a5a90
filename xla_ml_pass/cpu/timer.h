// The one timer. It needs nothing of XLA's, so it times programs in jaxlib too.

#ifndef XLA_ML_PASS_CPU_TIMER_H_
#define XLA_ML_PASS_CPU_TIMER_H_

#include <functional>
#include <optional>
#include <vector>

namespace xla_ml {

struct TimerOptions {
  // Rounds go on until both of these are reached.
  double budget_secs = 1;
  int min_rounds = 7;
  // Stop after two rounds, if both speed-ups are below this.
  double hopeless_speedup = 0;
  // Afterwards, read the processor's counters in runs of their own.
  bool counts = false;
};

struct Timing {
  double stock_secs = 0;
  double plan_secs = 0;
  // The median of the rounds' ratios, with its 95% interval. Under six rounds,
  // the interval is only their range.
  double speedup = 1;
  double speedup_low = 1;
  double speedup_high = 1;
  int rounds = 0;
};

// Runs one side once, with its memory placed as `round` says. Returns the
// seconds that it took, or nothing if it failed.
using TimedRun = std::function<std::optional<double>(int round)>;

// Times programs in turns, so that whatever slows the machine for a while slows
// them all. Each must have run once already. Returns each one's timing beside
// the first's, or nothing if a run failed.
std::optional<std::vector<Timing>> TimeInTurns(
    const std::vector<TimedRun>& sides, const TimerOptions& options);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_CPU_TIMER_H_
