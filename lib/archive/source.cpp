#include "archive/source.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "archive/spool.hpp"
#include "base/owned_mutex.hpp"

namespace gunrar::archive {
namespace {

constexpr size_t kDrainChunkBytes = 64 * kKiB;

Status shrank(const Source& source) {
  return source.fault(GUNRAR_TRUNCATED, "the archive became shorter while it was being read");
}

class MemorySource final : public Source {
 public:
  explicit MemorySource(Bytes bytes) : Source(bytes.size(), bytes, {}) {}

  Status read(uint64_t offset, MutableBytes into) const override {
    std::ranges::copy(view().subspan(offset, into.size()), into.begin());
    return {};
  }
};

class CallbackSource final : public Source {
 public:
  explicit CallbackSource(const gunrar_source& description)
      : Source(description.size, {}, {}), read_at_(description.read_at), user_(description.user) {}

  Status read(uint64_t offset, MutableBytes into) const override {
    if (mutex_.is_held_by_this_thread()) {
      return {GUNRAR_INVALID_ARGUMENT, "a source cannot be read from inside its own read_at"};
    }
    const std::lock_guard lock(mutex_);
    while (!into.empty()) {
      const int64_t count = read_at_(user_, offset, into.data(), into.size());
      if (count == 0) {
        return shrank(*this);
      }
      if (count < 0 || static_cast<uint64_t>(count) > into.size()) {
        return Status::io(GUNRAR_IO_READ, EIO, {});
      }
      offset += count;
      into = into.subspan(count);
    }
    return {};
  }

 private:
  decltype(gunrar_source::read_at) read_at_;
  void* user_;
  mutable OwnedMutex mutex_;
};

class SpooledSource final : public Source {
 public:
  // Moving a spool leaves its bytes where they are.
  SpooledSource(Spool spool, std::string path)
      : Source(spool.size(), spool.view(), std::move(path)), spool_(std::move(spool)) {}

  Status read(uint64_t offset, MutableBytes into) const override {
    return spool_.read(offset, into);
  }

 private:
  Spool spool_;
};

// Files are read, never mapped: a mapping answers a file that shrinks with SIGBUS.
Status read_file(const Source& source, const Descriptor& file, uint64_t offset, MutableBytes into) {
  const Result<size_t> count = file.read_at(offset, into, source.path());
  GUNRAR_TRY(count);
  return *count == into.size() ? Status() : shrank(source);
}

class OpenFileSource final : public Source {
 public:
  OpenFileSource(Descriptor file, uint64_t size, std::string path)
      : Source(size, {}, std::move(path)), file_(std::move(file)) {}

  Status read(uint64_t offset, MutableBytes into) const override {
    return read_file(*this, file_, offset, into);
  }

 private:
  Descriptor file_;
};

struct OpenedFile {
  Descriptor descriptor;
  struct stat facts {};
};

Result<OpenedFile> open_file(const char* location, int extra_flags, const std::string& path) {
  int number = -1;
  do {
    number = ::open(location, O_RDONLY | O_CLOEXEC | O_NOCTTY | extra_flags);
  } while (number < 0 && errno == EINTR);
  OpenedFile file{Descriptor(number)};
  if (number < 0 || ::fstat(number, &file.facts) != 0) {
    const int error = errno;
    return Status::io(GUNRAR_IO_OPEN, error, path);
  }
  if (S_ISDIR(file.facts.st_mode)) {
    return Status::io(GUNRAR_IO_OPEN, EISDIR, path);
  }
  return file;
}

bool is_same_time(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

// Many FUSE filesystems give a file a new inode number whenever the kernel has forgotten it. There
// the size and the times have to do; the members' checksums still guard the bytes.
bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev &&
         (a.st_ino == b.st_ino || (a.st_size == b.st_size && is_same_time(a.st_mtim, b.st_mtim) &&
                                   is_same_time(a.st_ctim, b.st_ctim)));
}

class ReopenedFileSource final : public Source {
 public:
  ReopenedFileSource(DescriptorCache& cache, size_t file_number, const struct stat& facts,
                     const std::string& path)
      : Source(facts.st_size, {}, path), cache_(cache), file_number_(file_number), facts_(facts) {
    // The process may change its working folder before the file is opened again.
    std::error_code error;
    location_ = std::filesystem::absolute(path, error);
    if (error) {
      location_ = path;
    }
  }

  Status read(uint64_t offset, MutableBytes into) const override {
    DescriptorCache::Lease lease = cache_.find(file_number_);
    if (lease == nullptr) {
      // O_NONBLOCK, in case a pipe has taken the file's name.
      Result<OpenedFile> file = open_file(location_.c_str(), O_NONBLOCK, path());
      GUNRAR_TRY(file);
      if (!is_same_file(file->facts, facts_)) {
        return Status::io(GUNRAR_IO_OPEN, ESTALE, path());
      }
      lease = cache_.add(file_number_, std::move(file->descriptor));
    }
    return read_file(*this, *lease, offset, into);
  }

 private:
  DescriptorCache& cache_;
  size_t file_number_;
  struct stat facts_;
  std::string location_;
};

// read_some(buffer) returns a Result<size_t> that is 0 at the end.
template <class ReadSome>
Result<std::unique_ptr<Source>> drain(ReadSome read_some, const std::string& path) {
  Spool spool;
  std::vector<uint8_t> chunk(kDrainChunkBytes);
  while (true) {
    const Result<size_t> count = read_some(MutableBytes(chunk));
    GUNRAR_TRY(count);
    if (*count == 0) {
      return {std::make_unique<SpooledSource>(std::move(spool), path)};
    }
    GUNRAR_TRY(spool.append(Bytes(chunk).first(*count)));
  }
}

Result<std::unique_ptr<Source>> drain_callback(const gunrar_source& description) {
  const auto read_some = [&](MutableBytes into) -> Result<size_t> {
    const int64_t count = description.read(description.user, into.data(), into.size());
    if (count < 0 || static_cast<uint64_t>(count) > into.size()) {
      return Status::io(GUNRAR_IO_READ, EIO, {});
    }
    return static_cast<size_t>(count);
  };
  return drain(read_some, {});
}

Result<std::unique_ptr<Source>> drain_pipe(const Descriptor& pipe, const std::string& path) {
  const auto read_some = [&](MutableBytes into) -> Result<size_t> {
    while (true) {
      const ssize_t count = ::read(pipe.number(), into.data(), into.size());
      if (count >= 0) {
        return static_cast<size_t>(count);
      }
      if (const int error = errno; error != EINTR) {
        return Status::io(GUNRAR_IO_READ, error, path);
      }
    }
  };
  return drain(read_some, path);
}

}  // namespace

DescriptorCache::Lease DescriptorCache::find(size_t file_number) {
  const std::lock_guard lock(mutex_);
  for (const Slot& slot : slots_) {
    if (slot.file_number == file_number && slot.descriptor != nullptr) {
      return slot.descriptor;
    }
  }
  return nullptr;
}

DescriptorCache::Lease DescriptorCache::add(size_t file_number, Descriptor descriptor) {
  Lease lease = std::make_shared<Descriptor>(std::move(descriptor));
  const std::lock_guard lock(mutex_);
  slots_[added_++ % slots_.size()] = {file_number, lease};
  return lease;
}

Result<std::unique_ptr<Source>> SourceOpener::open(const gunrar_source& description) {
  const std::array given{description.path != nullptr, description.data != nullptr,
                         description.read_at != nullptr, description.read != nullptr};
  if (std::ranges::count(given, true) != 1) {
    return Status(GUNRAR_INVALID_ARGUMENT,
                  "a source needs exactly one of path, data, read_at and read");
  }
  if (description.path != nullptr) {
    return open_path(description.path);
  }
  if (description.data != nullptr) {
    const Bytes bytes(static_cast<const uint8_t*>(description.data), description.size);
    return {std::make_unique<MemorySource>(bytes)};
  }
  if (description.read_at != nullptr) {
    return {std::make_unique<CallbackSource>(description)};
  }
  return drain_callback(description);
}

Result<std::unique_ptr<Source>> SourceOpener::open_path(const std::string& path) {
  Result<OpenedFile> file = open_file(path.c_str(), 0, path);
  GUNRAR_TRY(file);
  if (!S_ISREG(file->facts.st_mode)) {
    return drain_pipe(file->descriptor, path);
  }
  const size_t file_number = file_count_++;
  if (file_number < plan_.permanent_volumes) {
    return {
        std::make_unique<OpenFileSource>(std::move(file->descriptor), file->facts.st_size, path)};
  }
  cache_.add(file_number, std::move(file->descriptor));
  return {std::make_unique<ReopenedFileSource>(cache_, file_number, file->facts, path)};
}

}  // namespace gunrar::archive
