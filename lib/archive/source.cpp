#include "archive/source.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <filesystem>
#include <vector>

#include "archive/spool.hpp"
#include "base/fork.hpp"
#include "base/work_queue.hpp"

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
    const Blocking blocking;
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

  [[nodiscard]] bool is_callback() const override { return true; }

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

std::atomic<size_t> permanent_file_count = 0;

class OpenFileSource final : public Source {
 public:
  OpenFileSource(Descriptor file, uint64_t size, std::string path)
      : Source(size, {}, std::move(path)), file_(std::move(file)) {
    ++permanent_file_count;
  }
  ~OpenFileSource() override { --permanent_file_count; }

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

// O_NONBLOCK keeps a pipe without a writer from hanging the call, and means nothing to a file.
Result<OpenedFile> open_file(const char* location, const std::string& path) {
  int number = -1;
  do {
    number = ::open(location, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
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

// The most recently opened of the files that do not stay open, for the whole process.
class DescriptorCache {
 public:
  using Lease = std::shared_ptr<const Descriptor>;

  static DescriptorCache& only() {
    // Never destroyed, since workers may outlive the static objects.
    static DescriptorCache& cache = *new DescriptorCache();
    return cache;
  }

  // Null if the file has to be opened again.
  Lease find(const Source* file) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(slots_, file, &Slot::first);
    return found == slots_.end() ? nullptr : found->second;
  }

  Lease add(const Source* file, Descriptor descriptor, size_t capacity) {
    Lease lease = std::make_shared<Descriptor>(std::move(descriptor));
    const std::lock_guard lock(mutex_);
    slots_.emplace_front(file, lease);
    slots_.resize(std::min(slots_.size(), capacity));
    return lease;
  }

  void remove(const Source* file) {
    const std::lock_guard lock(mutex_);
    std::erase_if(slots_, [file](const Slot& slot) { return slot.first == file; });
  }

 private:
  using Slot = std::pair<const Source*, Lease>;

  LeafMutex mutex_;
  std::deque<Slot> slots_;
};

class ReopenedFileSource final : public Source {
 public:
  ReopenedFileSource(OpenedFile file, const std::string& path, size_t cache_capacity)
      : Source(file.facts.st_size, {}, path), cache_capacity_(cache_capacity), facts_(file.facts) {
    // The process may change its working folder before the file is opened again.
    std::error_code error;
    location_ = std::filesystem::absolute(path, error);
    if (error) {
      location_ = path;
    }
    cache_.add(this, std::move(file.descriptor), cache_capacity_);
  }
  ~ReopenedFileSource() override { cache_.remove(this); }

  Status read(uint64_t offset, MutableBytes into) const override {
    DescriptorCache::Lease lease = cache_.find(this);
    if (lease == nullptr) {
      Result<OpenedFile> file = open_file(location_.c_str(), path());
      GUNRAR_TRY(file);
      if (!is_same_file(file->facts, facts_)) {
        return Status::io(GUNRAR_IO_OPEN, ESTALE, path());
      }
      lease = cache_.add(this, std::move(file->descriptor), cache_capacity_);
    }
    return read_file(*this, *lease, offset, into);
  }

 private:
  DescriptorCache& cache_ = DescriptorCache::only();
  size_t cache_capacity_;
  struct stat facts_;
  std::string location_;
};

// read_some(buffer) returns a Result<size_t> that is 0 at the end.
template <class ReadSome>
Result<std::unique_ptr<Source>> drain(ReadSome read_some, const std::string& path,
                                      const Interruption& interruption) {
  Spool spool;
  std::vector<uint8_t> chunk(kDrainChunkBytes);
  while (true) {
    GUNRAR_TRY(interruption.interruption());
    const Result<size_t> count = read_some(MutableBytes(chunk));
    GUNRAR_TRY(count);
    if (*count == 0) {
      return {std::make_unique<SpooledSource>(std::move(spool), path)};
    }
    GUNRAR_TRY(spool.append(Bytes(chunk).first(*count)));
  }
}

Result<std::unique_ptr<Source>> drain_callback(const gunrar_source& description,
                                               const Interruption& interruption) {
  const auto read_some = [&](MutableBytes into) -> Result<size_t> {
    const int64_t count = description.read(description.user, into.data(), into.size());
    if (count < 0 || static_cast<uint64_t>(count) > into.size()) {
      return Status::io(GUNRAR_IO_READ, EIO, {});
    }
    return static_cast<size_t>(count);
  };
  return drain(read_some, {}, interruption);
}

Result<std::unique_ptr<Source>> drain_pipe(const Descriptor& pipe, const std::string& path,
                                           const Interruption& interruption) {
  const auto read_some = [&](MutableBytes into) -> Result<size_t> {
    while (true) {
      // The pipe does not block, and reads as ended until it has had a writer. poll waits for one.
      constexpr int kPollMs = 20;
      if (pollfd readable{pipe.number(), POLLIN, 0}; poll(&readable, 1, kPollMs) <= 0) {
        GUNRAR_TRY(interruption.interruption());
        continue;
      }
      const ssize_t count = ::read(pipe.number(), into.data(), into.size());
      if (count >= 0) {
        return static_cast<size_t>(count);
      }
      if (const int error = errno; error != EINTR && error != EAGAIN) {
        return Status::io(GUNRAR_IO_READ, error, path);
      }
    }
  };
  return drain(read_some, path, interruption);
}

}  // namespace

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
  return drain_callback(description, interruption_);
}

Result<std::unique_ptr<Source>> SourceOpener::open_path(const std::string& path) {
  Result<OpenedFile> file = open_file(path.c_str(), path);
  GUNRAR_TRY(file);
  if (!S_ISREG(file->facts.st_mode)) {
    return drain_pipe(file->descriptor, path, interruption_);
  }
  const DescriptorPlan plan = DescriptorPlan::for_this_process();
  if (file_count_++ < plan.permanent_volumes && permanent_file_count < plan.most_permanent_files) {
    return {
        std::make_unique<OpenFileSource>(std::move(file->descriptor), file->facts.st_size, path)};
  }
  return {std::make_unique<ReopenedFileSource>(std::move(*file), path, plan.shared_volumes)};
}

}  // namespace gunrar::archive
