#include "archive/source/source.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <filesystem>

#include "archive/source/piped_source.hpp"
#include "archive/source/remote_source.hpp"
#include "os/fork.hpp"

namespace gunrar::archive {
namespace {

class MemorySource final : public Source {
 public:
  explicit MemorySource(Bytes bytes) : Source(bytes.size(), bytes, {}) {}

  Status read(uint64_t offset, MutableBytes into) const override {
    std::ranges::copy(view().subspan(offset, into.size()), into.begin());
    return {};
  }
};

std::atomic<size_t> permanent_file_count = 0;

class OpenFileSource final : public Source {
 public:
  OpenFileSource(Descriptor file, uint64_t size, std::string path)
      : Source(size, {}, std::move(path)), file_(std::move(file)) {
    ++permanent_file_count;
  }
  ~OpenFileSource() override { --permanent_file_count; }

  Status read(uint64_t offset, MutableBytes into) const override {
    return read_file(file_, offset, into);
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
    return read_file(*lease, offset, into);
  }

 private:
  DescriptorCache& cache_ = DescriptorCache::only();
  size_t cache_capacity_;
  struct stat facts_;
  std::string location_;
};

}  // namespace

Status Source::read_file(const Descriptor& file, uint64_t offset, MutableBytes into) const {
  const Result<size_t> count = file.read_at(offset, into, path());
  GUNRAR_TRY(count);
  return *count == into.size() ? Status() : shrank();
}

SourceOpener::SourceOpener(const gunrar_open_options& options, const Interruption& interruption)
    : interruption_(interruption),
      is_sequential_((options.flags & GUNRAR_OPEN_SEQUENTIAL) != 0),
      max_spool_bytes_(options.max_spool_bytes) {}

SourceOpener::~SourceOpener() {
  delete ranges_.load();
}

void SourceOpener::rest() const {
  if (RangeCache* ranges = ranges_) {
    ranges->clear();
  }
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
    if (ranges_ == nullptr) {
      ranges_ = new RangeCache();
    }
    return make_remote_source(description, *ranges_);
  }
  if (is_sequential_) {
    return make_sequential_source(description, max_spool_bytes_);
  }
  return drain_callback(description, max_spool_bytes_, interruption_);
}

Result<std::unique_ptr<Source>> SourceOpener::open_path(const std::string& path) {
  Result<OpenedFile> file = open_file(path.c_str(), path);
  GUNRAR_TRY(file);
  if (!S_ISREG(file->facts.st_mode)) {
    return drain_pipe(file->descriptor, path, max_spool_bytes_, interruption_);
  }
  const DescriptorPlan plan = DescriptorPlan::for_this_process();
  if (file_count_++ < plan.permanent_volumes && permanent_file_count < plan.most_permanent_files) {
    return {
        std::make_unique<OpenFileSource>(std::move(file->descriptor), file->facts.st_size, path)};
  }
  return {std::make_unique<ReopenedFileSource>(std::move(*file), path, plan.shared_volumes)};
}

}  // namespace gunrar::archive
