#ifndef XLA_ML_PASS_SUPPORT_LIFETIME_H_
#define XLA_ML_PASS_SUPPORT_LIFETIME_H_

#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

namespace xla_ml {

// Has the kernel kill this process when the thread that started it ends.
inline void DieWith(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // It may have ended already.
  if (getppid() != parent) _exit(1);
}

// Our Python names itself in the environment of the programs that it starts. A
// user's wrapper script may stand between the two.
inline const char* PythonParent() { return std::getenv("XLA_ML_PARENT"); }

inline bool HasPythonParentEnded() {
  const char* python = PythonParent();
  return python && kill(std::atoi(python), 0) != 0 && errno == ESRCH;
}

inline void DieWithPythonParent() {
  if (PythonParent()) prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (HasPythonParentEnded()) _exit(1);
}

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SUPPORT_LIFETIME_H_
