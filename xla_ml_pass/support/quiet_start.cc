#include "xla_ml_pass/support/quiet_start.h"

#include <fcntl.h>
#include <unistd.h>

namespace xla_ml {
namespace {

int real_stderr = -1;

void Mute(int, char**, char**) {
  real_stderr = dup(STDERR_FILENO);
  const int null = open("/dev/null", O_WRONLY);
  if (null < 0 || null == STDERR_FILENO) return;
  dup2(null, STDERR_FILENO);
  close(null);
}

// The loader runs these before any shared library's initialisers.
[[gnu::used, gnu::section(".preinit_array")]] constexpr auto kMuteFirst = Mute;

}  // namespace

void EndQuietStart() {
  if (real_stderr < 0) return;
  dup2(real_stderr, STDERR_FILENO);
  close(real_stderr);
}

}  // namespace xla_ml
