#include "xla_ml_pass/cpu/timer.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace xla_ml {
namespace {

// Long enough for caches and the thread pool to settle after the other side.
constexpr double kBatchSecs = 3e-3;
constexpr size_t kMostRunsInBatch = 1000;
constexpr int kMostRounds = 201;

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::optional<double> TimeBatch(const TimedRun& run, int round) {
  std::vector<double> times;
  double total = 0;
  while (total < kBatchSecs && times.size() < kMostRunsInBatch) {
    const std::optional<double> secs = run(round);
    if (!secs.has_value()) return std::nullopt;
    times.push_back(*secs);
    total += *secs;
  }
  if (times.size() > 1) times.erase(times.begin());
  return std::max(Median(times), 1e-9);
}

Timing Summarize(const std::vector<double>& stock,
                 const std::vector<double>& plan) {
  const int rounds = stock.size();
  std::vector<double> ratios;
  for (int i = 0; i < rounds; ++i) ratios.push_back(stock[i] / plan[i]);
  std::sort(ratios.begin(), ratios.end());
  // The sign test's interval for a median: it assumes nothing about the noise.
  const int outside =
      std::max(0.0, (rounds - 1.96 * std::sqrt(rounds) - 1) / 2);
  return {Median(stock),
          Median(plan),
          Median(ratios),
          ratios[outside],
          ratios[rounds - 1 - outside],
          rounds};
}

}  // namespace

std::optional<std::vector<Timing>> TimeInTurns(
    const std::vector<TimedRun>& sides, const TimerOptions& options) {
  using Clock = std::chrono::steady_clock;
  const auto deadline =
      Clock::now() + std::chrono::duration<double>(options.budget_secs);
  std::vector<std::vector<double>> times(sides.size());
  bool is_hopeless = true;
  for (int round = 0; round < kMostRounds; ++round) {
    for (size_t turn = 0; turn < sides.size(); ++turn) {
      const size_t side = (round + turn) % sides.size();
      const std::optional<double> secs = TimeBatch(sides[side], round);
      if (!secs.has_value()) return std::nullopt;
      times[side].push_back(*secs);
    }
    // One slow round may be a stall of the machine.
    is_hopeless &=
        times[0][round] / times.back()[round] < options.hopeless_speedup;
    if ((is_hopeless && round > 0) ||
        (round + 1 >= options.min_rounds && Clock::now() > deadline)) {
      break;
    }
  }
  std::vector<Timing> timings;
  for (const std::vector<double>& own : times)
    timings.push_back(Summarize(times[0], own));
  return timings;
}

}  // namespace xla_ml
