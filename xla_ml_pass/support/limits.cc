#include "xla_ml_pass/support/limits.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace xla_ml {
namespace {

constexpr char kVariable[] = "XLA_ML_MEMORY_MIB";

int64_t MachineBytes() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const char* path : {"/sys/fs/cgroup/memory.max",
                           "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (int64_t allowed = 0; std::ifstream(path) >> allowed && allowed > 0)
      bytes = std::min(bytes, allowed);
  }
  return bytes;
}

}  // namespace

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
