#include "xla_ml_pass/support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace xla_ml {
namespace {

absl::Status SystemError(absl::string_view verb, absl::string_view path) {
  return absl::FailedPreconditionError(
      absl::StrCat("cannot ", verb, " ", path, ": ", std::strerror(errno)));
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     int64_t most_bytes) {
  const int descriptor =
      path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY);
  if (descriptor < 0) return SystemError("read", path);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat file = {};
  fstat(descriptor, &file);
  std::string contents;
  char chunk[1 << 16];
  while (std::max<int64_t>(file.st_size, contents.size()) <= most_bytes) {
    const ssize_t count = read(descriptor, chunk, sizeof(chunk));
    if (count == 0) return contents;
    if (count < 0 && errno != EINTR) return SystemError("read", path);
    if (count > 0) contents.append(chunk, count);
  }
  return absl::ResourceExhaustedError(absl::StrCat(
      path, " is over the limit of ", (most_bytes + 1) >> 20,
      " MiB; if it is a module, pass its large constants as arguments"));
}

absl::Status WriteAll(int descriptor, absl::string_view contents,
                      absl::string_view name) {
  while (!contents.empty()) {
    const ssize_t count = write(descriptor, contents.data(), contents.size());
    if (count < 0 && errno != EINTR) return SystemError("write", name);
    if (count > 0) contents.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, absl::string_view contents) {
  struct stat existing;
  const bool exists = stat(path.c_str(), &existing) == 0;
  const bool in_place =
      exists && (!S_ISREG(existing.st_mode) || absl::StartsWith(path, "/dev/"));
  // Renaming onto a link would replace the link, not the file that it names.
  std::error_code unresolved;
  std::string target = std::filesystem::canonical(path, unresolved);
  if (unresolved) target = path;
  const std::string draft =
      in_place ? path : absl::StrCat(target, ".", getpid(), ".tmp");

  const int descriptor =
      open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  if (descriptor < 0) return SystemError("write", path);
  if (exists && !in_place) fchmod(descriptor, existing.st_mode & 0777);
  absl::Status status = WriteAll(descriptor, contents, path);
  if (close(descriptor) != 0) status.Update(SystemError("write", path));
  if (in_place) return status;
  if (status.ok() && rename(draft.c_str(), target.c_str()) != 0) {
    status = SystemError("write", path);
  }
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

absl::Status WithContext(absl::string_view context,
                         const absl::Status& status) {
  if (status.ok()) return status;
  return absl::Status(status.code(),
                      absl::StrCat(context, ": ", status.message()));
}

}  // namespace xla_ml
