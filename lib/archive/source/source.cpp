#include "archive/source/source.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <filesystem>

#include "archive/source/folder.hpp"
#include "archive/source/piped_source.hpp"
#include "archive/source/remote_source.hpp"
#include "os/files.hpp"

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
  void will_read(uint64_t offset, uint64_t size) const override {
    request_read_ahead(file_, offset, size);
  }

 private:
  Descriptor file_;
};

// The descriptors that ReopenedFileSources have opened most recently, for the whole process.
class DescriptorCache {
 public:
  using Shared = std::shared_ptr<const Descriptor>;

  static DescriptorCache& only() {
    // Never destroyed, since workers may outlive the static objects.
    static DescriptorCache& cache = *new DescriptorCache();
    return cache;
  }

  // Null if the file has to be opened again.
  Shared find(const Source* file) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(files_, file, &CachedFile::first);
    return found == files_.end() ? nullptr : found->second;
  }

  Shared add(const Source* file, Descriptor descriptor, size_t capacity) {
    Shared shared = std::make_shared<Descriptor>(std::move(descriptor));
    const std::lock_guard lock(mutex_);
    files_.emplace_front(file, shared);
    files_.resize(std::min(files_.size(), capacity));
    return shared;
  }

  void remove(const Source* file) {
    const std::lock_guard lock(mutex_);
    std::erase_if(files_, [file](const CachedFile& cached) { return cached.first == file; });
  }

 private:
  using CachedFile = std::pair<const Source*, Shared>;

  LeafMutex mutex_;
  std::deque<CachedFile> files_;
};

class ReopenedFileSource final : public Source {
 public:
  ReopenedFileSource(InputFile file, const std::string& path, size_t cache_capacity)
      : Source(file.metadata.size, {}, path),
        cache_capacity_(cache_capacity),
        metadata_(file.metadata) {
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
    const Result<DescriptorCache::Shared> file = descriptor();
    GUNRAR_TRY(file);
    return read_file(**file, offset, into);
  }
  void will_read(uint64_t offset, uint64_t size) const override {
    if (const Result<DescriptorCache::Shared> file = descriptor(); file.ok()) {
      request_read_ahead(**file, offset, size);
    }
  }

 private:
  Result<DescriptorCache::Shared> descriptor() const {
    if (DescriptorCache::Shared cached = cache_.find(this)) {
      return cached;
    }
    Result<InputFile> file = open_input(location_, path());
    GUNRAR_TRY(file);
    if (!file->metadata.is_same_file(metadata_)) {
      return Status::io(GUNRAR_IO_OPEN, ESTALE, path());
    }
    return cache_.add(this, std::move(file->descriptor), cache_capacity_);
  }

  DescriptorCache& cache_ = DescriptorCache::only();
  size_t cache_capacity_;
  FileMetadata metadata_;
  std::string location_;
};

class CallersFolder final : public Folder {
 public:
  CallersFolder(const gunrar_open_options& options, SourceOpener& opener)
      : ask_(options.on_sibling), user_(options.user), opener_(opener) {}

  bool has(const std::string& name) override { return ask(name).has_value(); }

  Result<std::unique_ptr<Source>> open(const std::string& name) override {
    std::optional<gunrar_source> answer = ask(name);
    if (!answer) {
      return Status::io(GUNRAR_IO_OPEN, ENOENT, name);
    }
    answer->name = name.c_str();
    return opener_.open(*answer);
  }

 private:
  std::optional<gunrar_source> ask(const std::string& name) {
    gunrar_source answer = GUNRAR_INIT(gunrar_source);
    return ask_(user_, name.c_str(), &answer) == 0 ? std::optional(answer) : std::nullopt;
  }

  const decltype(gunrar_open_options::on_sibling) ask_;
  void* const user_;
  SourceOpener& opener_;
};

}  // namespace

Status Source::load_head(size_t size) {
  std::vector<uint8_t> bytes(view_.empty() ? std::min(size, arrived_bytes()) : 0);
  GUNRAR_TRY(read(0, bytes));
  head_ = std::move(bytes);
  return {};
}

bool Source::has_trailing_bytes(uint64_t end) const {
  constexpr uint64_t kMostPaddingBytes = kMiB;
  if (is_sequential() || end >= size()) {
    return false;
  }
  if (size() - end > kMostPaddingBytes) {
    return true;
  }
  std::vector<uint8_t> rest(size() - end);
  return !read(end, rest).ok() || std::ranges::any_of(rest, std::identity());
}

Status Source::read_file(const Descriptor& file, uint64_t offset, MutableBytes into) const {
  const Result<size_t> count = file.read_at(offset, into, path());
  GUNRAR_TRY(count);
  return *count == into.size() ? Status() : shrank();
}

std::optional<SourceFile> file_behind(const gunrar_source& description) {
  struct stat facts {};
  const bool is_found =
      description.path != nullptr
          ? ::stat(description.path, &facts) == 0
          : description.descriptor != nullptr && ::fstat(*description.descriptor, &facts) == 0;
  if (!is_found || !S_ISREG(facts.st_mode)) {
    return std::nullopt;
  }
  return SourceFile{facts.st_dev,
                    facts.st_ino,
                    facts.st_mode,
                    {facts.st_mtim.tv_sec, static_cast<uint32_t>(facts.st_mtim.tv_nsec)}};
}

SourceOpener::SourceOpener(const gunrar_open_options& options, const Interruption& interruption)
    : terms_{options.max_spool_bytes, options.formats, interruption},
      is_sequential_((options.flags & GUNRAR_OPEN_SEQUENTIAL) != 0),
      folder_(options.on_sibling != nullptr ? std::make_shared<CallersFolder>(options, *this)
                                            : nullptr) {}

SourceOpener::~SourceOpener() {
  delete ranges_.load();
}

void SourceOpener::drop_read_ahead() const {
  if (RangeCache* ranges = ranges_) {
    ranges->clear();
  }
}

void SourceOpener::note_file(const gunrar_source& description) {
  if (const std::optional<SourceFile> file = file_behind(description)) {
    note_file(file->device, file->inode);
  }
}

void SourceOpener::note_file(uint64_t device, uint64_t inode) {
  const std::lock_guard lock(files_mutex_);
  files_.emplace(device, inode);
}

bool SourceOpener::has_file(uint64_t device, uint64_t inode) const {
  if (folder_ && folder_->lies_in(device, inode)) {
    return true;
  }
  const std::lock_guard lock(files_mutex_);
  return files_.contains({device, inode});
}

Result<std::unique_ptr<Source>> SourceOpener::open(const gunrar_source& description) {
  Result<std::unique_ptr<Source>> source = open_unnamed(description);
  if (source.ok() && folder_ && description.name != nullptr) {
    (*source)->set_path(description.name);
  }
  return source;
}

Result<std::unique_ptr<Source>> SourceOpener::open_unnamed(const gunrar_source& description) {
  const std::array given{description.path != nullptr, description.data != nullptr,
                         description.read_at != nullptr, description.read != nullptr};
  const auto given_count = std::ranges::count(given, true);
  if (given_count == 0 && description.descriptor != nullptr) {
    return open_descriptor(*description.descriptor);
  }
  if (given_count != 1) {
    return Status(GUNRAR_INVALID_ARGUMENT,
                  "a source needs exactly one of path, data, read_at and read, or a descriptor");
  }
  if (description.path != nullptr) {
    return open_file(description.path);
  }
  note_file(description);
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
    return make_sequential_source(reader_of(description), terms_.max_spool_bytes);
  }
  return drain_callback(description, terms_);
}

Result<std::unique_ptr<Source>> SourceOpener::drain(const gunrar_source& description,
                                                    const Source& begun) const {
  // For sequential input, no limit means as much as there is room for, which is the default here.
  DrainTerms terms = terms_;
  terms.max_spool_bytes = terms.max_spool_bytes != GUNRAR_UNLIMITED ? terms.max_spool_bytes : 0;
  return drain_callback(description, terms, &begun);
}

Result<std::unique_ptr<Source>> SourceOpener::open_path(const std::string& path) {
  return folder_ ? folder_->open(path) : open_file(path);
}

Result<std::unique_ptr<Source>> SourceOpener::open_descriptor(int descriptor) {
  Result<InputFile> file = duplicate_input(descriptor);
  GUNRAR_TRY(file);
  if (!file->metadata.is_regular) {
    return Status(GUNRAR_INVALID_ARGUMENT, "a descriptor by itself must be that of a regular file");
  }
  note_file(file->metadata.device, file->metadata.inode);
  return {std::make_unique<OpenFileSource>(std::move(file->descriptor), file->metadata.size, "")};
}

Result<std::unique_ptr<Source>> SourceOpener::open_file(const std::string& path) {
  Result<InputFile> file = open_input(path, path);
  GUNRAR_TRY(file);
  if (!file->metadata.is_regular) {
    return drain_pipe(file->descriptor, path, terms_);
  }
  note_file(file->metadata.device, file->metadata.inode);
  const DescriptorPlan plan = DescriptorPlan::for_this_process();
  if (file_count_++ < plan.permanent_volumes && permanent_file_count < plan.most_permanent_files) {
    return {
        std::make_unique<OpenFileSource>(std::move(file->descriptor), file->metadata.size, path)};
  }
  return {std::make_unique<ReopenedFileSource>(std::move(*file), path, plan.shared_volumes)};
}

}  // namespace gunrar::archive
