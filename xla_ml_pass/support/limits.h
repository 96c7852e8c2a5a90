#ifndef XLA_ML_PASS_SUPPORT_LIMITS_H_
#define XLA_ML_PASS_SUPPORT_LIMITS_H_

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace xla_ml {

// Protobuf reads nothing longer.
inline constexpr int64_t kMostFileBytes = (int64_t{1} << 31) - 1;

// Of brackets in text, and of computations that call each other. XLA's parsers
// and passes recurse on both.
inline constexpr int kMostNesting = 256;

// The cores that this process may run on, or fewer if its container has a
// quota of processor time.
int AvailableCores();

// What one compilation or run may take: $XLA_ML_MEMORY_MIB, or else half of
// what the machine or its container has.
int64_t MostMemoryBytes();

// "the limit of N MiB", and how to raise it.
std::string DescribeMemoryLimit();

bool IsOverMemoryLimit(pid_t process);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SUPPORT_LIMITS_H_
