#include "xla_ml_pass/support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace xla_ml {
namespace {

absl::Status SystemError(absl::string_view verb, absl::string_view path) {
  return absl::FailedPreconditionError(
      absl::StrCat("cannot ", verb, " ", path, ": ", std::strerror(errno)));
}

void AppendUtf8(char32_t code, std::string& text) {
  static constexpr unsigned char kLead[] = {0x00, 0xC0, 0xE0, 0xF0};
  const int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(kLead[tail] | code >> (6 * tail));
  for (int i = tail - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
  }
}

std::string Utf16ToUtf8(absl::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t i) -> char32_t {
    return static_cast<unsigned char>(bytes[i + big_endian]) |
           static_cast<unsigned char>(bytes[i + !big_endian]) << 8;
  };
  std::string text;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    char32_t code = unit(i);
    if ((code & 0xFC00) == 0xD800 && i + 3 < bytes.size()) {
      i += 2;
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit(i) & 0x3FF);
    }
    AppendUtf8(code, text);
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const int descriptor =
      path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY);
  if (descriptor < 0) return SystemError("read", path);
  std::string contents;
  char chunk[1 << 16];
  ssize_t count;
  while ((count = read(descriptor, chunk, sizeof(chunk))) != 0) {
    if (count > 0) {
      contents.append(chunk, count);
    } else if (errno != EINTR) {
      const absl::Status error = SystemError("read", path);
      close(descriptor);
      return error;
    }
  }
  close(descriptor);
  return contents;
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

std::string DecodeText(absl::string_view bytes) {
  std::string text;
  if (absl::ConsumePrefix(&bytes, "\xFF\xFE")) {
    text = Utf16ToUtf8(bytes, /*big_endian=*/false);
  } else if (absl::ConsumePrefix(&bytes, "\xFE\xFF")) {
    text = Utf16ToUtf8(bytes, /*big_endian=*/true);
  } else {
    text = absl::StripPrefix(bytes, "\xEF\xBB\xBF");
  }
  // The last is the no-break space that web pages indent code with.
  return absl::StrReplaceAll(text,
                             {{"\r\n", "\n"}, {"\r", "\n"}, {"\xC2\xA0", " "}});
}

absl::Status WithContext(absl::string_view context,
                         const absl::Status& status) {
  if (status.ok()) return status;
  return absl::Status(status.code(),
                      absl::StrCat(context, ": ", status.message()));
}

}  // namespace xla_ml
