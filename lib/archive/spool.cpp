#include "archive/spool.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <string>

namespace gunrar {
namespace {

using archive::Descriptor;

std::string temporary_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

Result<Descriptor> create_nameless_file() {
  const std::string folder = temporary_folder();
  Descriptor file(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600));
  if (file.is_open()) {
    return file;
  }
  // Not every file system has O_TMPFILE.
  std::string name = folder + "/gunrar-XXXXXX";
  const int number = ::mkostemp(name.data(), O_CLOEXEC);
  if (number < 0) {
    const int error = errno;
    return Status::io(GUNRAR_IO_CREATE, error, folder);
  }
  ::unlink(name.c_str());
  return Descriptor(number);
}

}  // namespace

Status Spool::append(Bytes bytes) {
  const Bytes fitting = bytes.first(std::min(bytes.size(), kMaxMemoryBytes - memory_.size()));
  if (const size_t needed = memory_.size() + fitting.size(); needed > memory_.capacity()) {
    memory_.reserve(std::clamp(2 * memory_.capacity(), needed, kMaxMemoryBytes));
  }
  memory_.insert(memory_.end(), fitting.begin(), fitting.end());
  bytes = bytes.subspan(fitting.size());

  if (!bytes.empty() && !file_.is_open()) {
    Result<Descriptor> file = create_nameless_file();
    GUNRAR_TRY(file);
    file_ = std::move(*file);
  }
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.number(), bytes.data(), bytes.size());
    if (count >= 0) {
      file_bytes_ += count;
      bytes = bytes.subspan(count);
    } else if (const int error = errno; error != EINTR) {
      return Status::io(GUNRAR_IO_WRITE, error, temporary_folder());
    }
  }
  return {};
}

Status Spool::read(uint64_t offset, MutableBytes into) const {
  if (saturating_add(offset, into.size()) > size()) {
    return {GUNRAR_INVALID_ARGUMENT, "a read passes the end of the spooled data"};
  }
  if (offset < memory_.size()) {
    const size_t count = std::min(into.size(), memory_.size() - offset);
    std::copy_n(&memory_[offset], count, into.begin());
    offset += count;
    into = into.subspan(count);
  }
  if (into.empty()) {
    return {};
  }
  const Result<size_t> count = file_.read_at(offset - memory_.size(), into, {});
  GUNRAR_TRY(count);
  return *count == into.size() ? Status() : Status::io(GUNRAR_IO_READ, EIO, {});
}

}  // namespace gunrar
