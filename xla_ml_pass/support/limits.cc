#include "xla_ml_pass/support/limits.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tsl/platform/cpu_info.h"

namespace xla_ml {
namespace {

constexpr char kVariable[] = "XLA_ML_MEMORY_MIB";

// The folders of the control groups that limit this process, in either version
// of Linux's interface. A container may see only the outermost.
std::vector<std::string> ControlGroups() {
  std::vector<std::string> folders;
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    std::string folder = absl::StrCat("/sys/fs/cgroup/", fields.at(1));
    for (absl::string_view name : absl::StrSplit(fields.at(2), '/'))
      folders.push_back(folder += absl::StrCat("/", name));
  }
  return folders;
}

int64_t MachineBytes() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::string& group : ControlGroups()) {
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
      if (int64_t most = 0; std::ifstream(group + file) >> most && most > 0)
        bytes = std::min(bytes, most);
    }
  }
  return bytes;
}

}  // namespace

int AvailableCores() {
  int64_t cores = tsl::port::NumSchedulableCPUs();
  for (const std::string& group : ControlGroups()) {
    int64_t quota = 0, period = 0;
    std::ifstream(group + "/cpu.max") >> quota >> period;
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
    if (quota > 0 && period > 0)
      cores = std::min(cores, (quota + period - 1) / period);
  }
  return cores;
}

int64_t MostMemoryBytes() {
  static const int64_t bytes = [] {
    const char* chosen = std::getenv(kVariable);
    int32_t mebibytes = 0;
    return chosen && absl::SimpleAtoi(chosen, &mebibytes) && mebibytes > 0
               ? int64_t{mebibytes} << 20
               : MachineBytes() / 2;
  }();
  return bytes;
}

std::string DescribeMemoryLimit() {
  return absl::StrCat("the limit of ", MostMemoryBytes() >> 20,
                      " MiB of memory (", kVariable, " sets another)");
}

bool IsOverMemoryLimit(pid_t process) {
  // The pages that it shares are mostly TensorFlow's code.
  int64_t mapped = 0, resident = 0, shared = 0;
  std::ifstream(absl::StrCat("/proc/", process, "/statm")) >> mapped >>
      resident >> shared;
  return (resident - shared) * sysconf(_SC_PAGESIZE) > MostMemoryBytes();
}

}  // namespace xla_ml
