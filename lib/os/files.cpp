#include "os/files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/clock.hpp"
#include "os/inline_calls.hpp"

namespace gunrar {

namespace {

// `number` is what a call that opens has just returned.
Result<InputFile> take_input(int number, const std::string& path) {
  Descriptor file(number);
  struct stat found {};
  if (number < 0 || ::fstat(number, &found) != 0) {
    const int error = errno;
    return Status::io(GUNRAR_IO_OPEN, error, path);
  }
  if (S_ISDIR(found.st_mode)) {
    return Status::io(GUNRAR_IO_OPEN, EISDIR, path);
  }
  const auto in_ns = [](const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; };
  return InputFile{
      std::move(file),
      {S_ISREG(found.st_mode), found.st_dev, found.st_ino, static_cast<uint64_t>(found.st_size),
       in_ns(found.st_mtim), in_ns(found.st_ctim)}};
}

}  // namespace

Result<InputFile> open_input(const std::string& location, const std::string& path) {
  // O_NONBLOCK keeps a pipe without a writer from hanging the call, and means nothing to a file.
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  return take_input(retry_interrupted([&] { return ::open(location.c_str(), kFlags); }), path);
}

Result<InputFile> duplicate_input(int descriptor) {
  return take_input(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0), {});
}

Result<std::optional<size_t>> read_pipe(const Descriptor& pipe, MutableBytes into, int timeout_ms,
                                        const std::string& path) {
  // The pipe does not block, and reads as ended until it has had a writer. poll waits for one.
  if (pollfd readable{pipe.number(), POLLIN, 0}; poll(&readable, 1, timeout_ms) > 0) {
    if (const ssize_t count = ::read(pipe.number(), into.data(), into.size()); count >= 0) {
      return std::optional<size_t>(count);
    }
    if (const int error = errno; error != EINTR && error != EAGAIN) {
      return Status::io(GUNRAR_IO_READ, error, path);
    }
  }
  return std::optional<size_t>();
}

void request_read_ahead(const Descriptor& file, uint64_t offset, uint64_t size) {
  // Linux silently cuts each request to the device's read-ahead size, which is this by default.
  constexpr uint64_t kRequestBytes = 128 * kKiB;
  for (const uint64_t end = offset + size; offset < end;) {
    const uint64_t next = std::min(end, (offset / kRequestBytes + 1) * kRequestBytes);
    ::posix_fadvise(file.number(), static_cast<off_t>(offset), static_cast<off_t>(next - offset),
                    POSIX_FADV_WILLNEED);
    offset = next;
  }
}

std::string temporary_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

Result<Descriptor> create_temporary_file(const std::string& folder) {
  Descriptor file(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600));
  if (file.is_open()) {
    return file;
  }
  // Not every filesystem has O_TMPFILE.
  std::string name = folder + "/gunrar-XXXXXX";
  const int number = ::mkostemp(name.data(), O_CLOEXEC);
  if (number < 0) {
    const int error = errno;
    return Status::io(GUNRAR_IO_CREATE, error, folder);
  }
  ::unlink(name.c_str());
  return Descriptor(number);
}

std::optional<uint64_t> free_disk_bytes(const Descriptor& file) {
  struct statvfs disk {};
  return fstatvfs(file.number(), &disk) == 0 && disk.f_blocks != 0
             ? std::optional(uint64_t{disk.f_bavail} * disk.f_frsize)
             : std::nullopt;
}

}  // namespace gunrar
