#include "xla_ml_pass/cpu/counters.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace xla_ml {
namespace {

constexpr double kBatchSecs = 5e-3;
constexpr int kMostRunsInBatch = 1000;

struct Event {
  const char* name;
  uint32_t type;
  uint64_t config;
};

// The last needs no hardware, so virtual machines have it too.
constexpr Event kEvents[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"cpu_nanos", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
};

// One event, on each thread that there is now.
class Counter {
 public:
  explicit Counter(const Event& event) {
    perf_event_attr wanted = {};
    wanted.size = sizeof(wanted);
    wanted.type = event.type;
    wanted.config = event.config;
    wanted.exclude_kernel = wanted.exclude_hv = 1;
    wanted.read_format =
        PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    std::error_code unreadable;
    const std::filesystem::directory_iterator threads("/proc/self/task",
                                                      unreadable);
    error_ = unreadable.value();
    for (const auto& thread : threads) {
      const int file = syscall(SYS_perf_event_open, &wanted,
                               std::atoi(thread.path().filename().c_str()),
                               /*cpu=*/-1, /*group=*/-1, PERF_FLAG_FD_CLOEXEC);
      if (file >= 0) files_.push_back(file);
      // A thread may have ended since it was listed.
      if (file < 0 && errno != ESRCH) error_ = errno;
    }
  }
  Counter(const Counter&) = delete;
  ~Counter() {
    for (int file : files_) close(file);
  }

  int error() const { return error_; }

  double Read() const {
    double total = 0;
    for (int file : files_) {
      struct {
        uint64_t count, enabled, running;
      } got;
      // Events take turns where the processor has too few registers.
      if (read(file, &got, sizeof(got)) == sizeof(got) && got.running > 0)
        total += 1.0 * got.count * got.enabled / got.running;
    }
    return total;
  }

 private:
  std::vector<int> files_;
  int error_ = 0;
};

std::string Why(int error) {
  if (error == EACCES || error == EPERM || error == ENOSYS) {
    return "the kernel forbids it (set kernel.perf_event_paranoid to 2 or "
           "less, and let a container call perf_event_open)";
  }
  if (error == ENOENT || error == ENODEV || error == EOPNOTSUPP)
    return "this machine has no such counter, as most virtual ones do not";
  return std::strerror(error);
}

std::optional<double> CountBatch(const Counter& counter, const TimedRun& run) {
  if (!run(0).has_value()) return std::nullopt;
  const double before = counter.Read();
  int runs = 0;
  for (double total = 0; total < kBatchSecs && runs < kMostRunsInBatch;) {
    const std::optional<double> secs = run(runs++);
    if (!secs.has_value()) return std::nullopt;
    total += *secs;
  }
  return (counter.Read() - before) / runs;
}

}  // namespace

std::optional<Json::Value> CountPair(const TimedRun& stock,
                                     const TimedRun& plan) {
  Json::Value counts;
  counts["stock"] = counts["optimized"] = Json::objectValue;
  std::map<std::string, std::vector<std::string>> missing;
  for (const Event& event : kEvents) {
    const Counter counter(event);
    if (counter.error() != 0) {
      missing[Why(counter.error())].push_back(event.name);
      continue;
    }
    const std::optional<double> theirs = CountBatch(counter, stock),
                                ours = CountBatch(counter, plan);
    if (!theirs.has_value() || !ours.has_value()) return std::nullopt;
    counts["stock"][event.name] = *theirs;
    counts["optimized"][event.name] = *ours;
  }
  std::vector<std::string> notes;
  for (const auto& [why, names] : missing)
    notes.push_back(absl::StrCat(absl::StrJoin(names, ", "), ": ", why));
  if (!notes.empty()) counts["unavailable"] = absl::StrJoin(notes, "; ");
  return counts;
}

}  // namespace xla_ml
