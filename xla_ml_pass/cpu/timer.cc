#include "xla_ml_pass/cpu/timer.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"

namespace xla_ml {
namespace {

// Long enough for caches and the thread pool to settle after the other side.
constexpr double kBatchSecs = 3e-3;
constexpr size_t kMostRunsInBatch = 1000;
constexpr size_t kMostRounds = 201;

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

absl::StatusOr<double> TimeBatch(TimedRun run, int round) {
  std::vector<double> times;
  double total = 0;
  while (total < kBatchSecs && times.size() < kMostRunsInBatch) {
    ABSL_ASSIGN_OR_RETURN(const double secs, run(round));
    times.push_back(secs);
    total += secs;
  }
  if (times.size() > 1) times.erase(times.begin());
  return std::max(Median(times), 1e-9);
}

}  // namespace

absl::StatusOr<Timing> TimePair(TimedRun stock, TimedRun plan,
                                const TimerOptions& options) {
  const absl::Time deadline = absl::Now() + absl::Seconds(options.budget_secs);
  std::vector<double> times[2], ratios;
  for (int round = 0; ratios.size() < kMostRounds; ++round) {
    for (const int side : {round % 2, 1 - round % 2}) {
      ABSL_ASSIGN_OR_RETURN(const double secs,
                            TimeBatch(side == 0 ? stock : plan, round));
      times[side].push_back(secs);
    }
    ratios.push_back(times[0].back() / times[1].back());
    if (ratios[0] < options.hopeless_speedup ||
        (round + 1 >= options.min_rounds && absl::Now() > deadline)) {
      break;
    }
  }
  std::sort(ratios.begin(), ratios.end());
  // The sign test's interval for a median: it assumes nothing about the noise.
  const int rounds = ratios.size();
  const int outside =
      std::max(0.0, (rounds - 1.96 * std::sqrt(rounds) - 1) / 2);
  return Timing{Median(times[0]),
                Median(times[1]),
                Median(ratios),
                ratios[outside],
                ratios[rounds - 1 - outside],
                rounds};
}

}  // namespace xla_ml
