// The bytes of one archive file or volume, wherever they come from.
#pragma once

#include <atomic>
#include <cerrno>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "archive/limits.hpp"
#include "base/bytes.hpp"
#include "base/status.hpp"
#include "os/descriptor.hpp"
#include "os/fork.hpp"
#include "scheduling/interruption.hpp"

namespace gunrar::archive {

// What recovery data has done for a source, as gunrar_volume_info tells it.
struct Mending {
  uint32_t flags = 0;  // GUNRAR_VOLUME_*
  uint64_t damaged_bytes = 0, mended_bytes = 0;
};

// Thread-safe. The size is fixed when the source is opened, unless the source is sequential.
class Source {
 public:
  virtual ~Source() = default;

  // Fills `into`, which must end within arrived_bytes(). A source that has shrunk gives
  // GUNRAR_TRUNCATED.
  virtual Status read(uint64_t offset, MutableBytes into) const = 0;
  // The same within a member whose bytes lie from `start` to `end`. That tells a source which reads
  // ahead how far the reading is likely to go.
  virtual Status read_in_member(uint64_t offset, MutableBytes into, uint64_t /*start*/,
                                uint64_t /*end*/) const {
    return read(offset, into);
  }
  // Has a file start to read these bytes, which must end within size(), and does not wait for them.
  virtual void will_read(uint64_t /*offset*/, uint64_t /*size*/) const {}

  // Whether read() or await() runs the caller's code.
  [[nodiscard]] virtual bool is_callback() const { return false; }
  // Whether a checksum of the archive in which it lies covers these bytes.
  [[nodiscard]] bool has_outer_checksum() const { return has_outer_checksum_; }
  [[nodiscard]] virtual Mending mending() const { return {}; }

  // A sequential source gets its bytes once and in order, and keeps only the latest. Its size is
  // UINT64_MAX until the last has arrived.
  [[nodiscard]] virtual bool is_sequential() const { return false; }
  [[nodiscard]] virtual uint64_t arrived_bytes() const { return size(); }
  // Returns once the bytes before `end` have arrived, or all that there are.
  virtual Status await(uint64_t /*end*/) const { return {}; }
  // Keeps what has arrived from `offset` on, however much follows, until the next call.
  virtual void hold_from(uint64_t /*offset*/) const {}
  // Keeps these bytes too, also those that are yet to come, while the result lives. It is null if
  // the first has gone by already, and must not outlive the source.
  [[nodiscard]] virtual std::shared_ptr<void> keep(uint64_t /*offset*/, uint64_t /*size*/) const {
    return nullptr;
  }
  // Frees what is kept. Nothing more will be read.
  virtual void release_buffers() const {}

  [[nodiscard]] uint64_t size() const { return size_.load(std::memory_order_acquire); }
  // All the bytes if they lie in memory, else none.
  [[nodiscard]] Bytes view() const { return view_; }
  // The first bytes, or all, as far as they lie in memory.
  [[nodiscard]] Bytes head() const { return view_.empty() ? Bytes(head_) : view_; }
  // Makes head() hold `size` bytes, or as many as have arrived, so that telling the format and
  // reading its first header share one read. Call it before other threads use the source.
  Status load_head(size_t size);
  // Empty if the source is no file, and has no name in a Folder.
  [[nodiscard]] const std::string& path() const { return path_; }
  // Call these before other threads use the source.
  void set_path(std::string name) { path_ = std::move(name); }
  void set_outer_checksum(bool has_one) { has_outer_checksum_ = has_one; }
  // As GUNRAR_ARCHIVE_TRAILING_BYTES, for an archive that ends at `end`. What cannot be read
  // counts.
  [[nodiscard]] bool has_trailing_bytes(uint64_t end) const;
  [[nodiscard]] Status fault(gunrar_status code, std::string message) const {
    return {code, std::move(message), path_};
  }

 protected:
  Source(uint64_t size, Bytes view, std::string path)
      : size_(size), view_(view), path_(std::move(path)) {}

  void settle_size(uint64_t size) const { size_.store(size, std::memory_order_release); }
  [[nodiscard]] Status shrank() const {
    return fault(GUNRAR_TRUNCATED, "the archive became shorter while it was being read");
  }
  // Files are read, never mapped: a mapping answers a file that shrinks with SIGBUS.
  Status read_file(const Descriptor& file, uint64_t offset, MutableBytes into) const;

 private:
  mutable std::atomic<uint64_t> size_;
  Bytes view_;
  std::vector<uint8_t> head_;
  std::string path_;
  bool has_outer_checksum_ = false;
};

// A read that failed says nothing about the archive, so it is never taken for damage. A volume that
// cannot be opened is different: the rest of the set can be read without it.
inline bool is_failed_read(const Status& status) {
  return status.code() == GUNRAR_IO && status.error()->operation != GUNRAR_IO_OPEN;
}

// Runs the caller's `read` or `read_at` for `size` bytes, and passes on the errno of a failure.
template <class Call>
Result<size_t> read_by_callback(size_t size, Call call) {
  errno = 0;
  const int64_t count = call();
  const int error = count < 0 && errno != 0 ? errno : EIO;
  if (count < 0 || static_cast<uint64_t>(count) > size) {
    return Status::io(GUNRAR_IO_READ, error, {});
  }
  return static_cast<size_t>(count);
}

// For spooling input that cannot seek. The numbers are as in gunrar_open_options.
struct DrainTerms {
  uint64_t max_spool_bytes, formats;
  const Interruption& interruption;
};

struct SourceFile {
  uint64_t device, inode;
  uint32_t mode;
  gunrar_time modified;
};

// The regular file that the path or the descriptor of `description` leads to, if there is one.
std::optional<SourceFile> file_behind(const gunrar_source& description);

class Folder;
class RangeCache;

// Opens the sources of one archive, one at a time, and outlives them.
class SourceOpener {
 public:
  // `interruption` ends the draining of input that cannot seek.
  SourceOpener(const gunrar_open_options& options, const Interruption& interruption);
  ~SourceOpener();

  Result<std::unique_ptr<Source>> open(const gunrar_source& description);
  // From the folder if there is one, and otherwise from the disk.
  Result<std::unique_ptr<Source>> open_path(const std::string& path);
  // Where the other volumes are: that of `on_sibling`, or one that is set here. Null for the disk.
  [[nodiscard]] Folder* folder() const { return folder_.get(); }
  void set_folder(std::shared_ptr<Folder> folder) { folder_ = std::move(folder); }
  // For a format that has to seek: spools all of `description`, whose first bytes `begun` has.
  [[nodiscard]] Result<std::unique_ptr<Source>> drain(const gunrar_source& description,
                                                      const Source& begun) const;

  // Frees what has been read ahead. Any thread may call it.
  void drop_read_ahead() const;

  // For a volume that is not opened yet. Those that are opened are noted in any case.
  void note_file(const gunrar_source& description);
  // Whether that file has been noted. Any thread may call it.
  [[nodiscard]] bool has_file(uint64_t device, uint64_t inode) const;

 private:
  Result<std::unique_ptr<Source>> open_unnamed(const gunrar_source& description);
  Result<std::unique_ptr<Source>> open_descriptor(int descriptor);
  Result<std::unique_ptr<Source>> open_file(const std::string& path);
  void note_file(uint64_t device, uint64_t inode);

  const DrainTerms terms_;
  const bool is_sequential_;
  std::shared_ptr<Folder> folder_;
  size_t file_count_ = 0;
  std::atomic<RangeCache*> ranges_ = nullptr;  // made for the first source with read_at
  mutable LeafMutex files_mutex_;
  std::set<std::pair<uint64_t, uint64_t>> files_;  // device and inode
};

}  // namespace gunrar::archive
