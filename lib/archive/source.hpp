// The bytes of one archive file or volume, wherever they come from.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "archive/limits.hpp"
#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "base/status.hpp"

namespace gunrar::archive {

// Thread-safe. The size is fixed when the source is opened.
class Source {
 public:
  virtual ~Source() = default;

  // Fills `into`, which must end within size(). A source that has shrunk gives GUNRAR_TRUNCATED.
  virtual Status read(uint64_t offset, MutableBytes into) const = 0;

  [[nodiscard]] uint64_t size() const { return size_; }
  // All the bytes if they lie in memory, else none.
  [[nodiscard]] Bytes view() const { return view_; }
  // Empty if the source is no file.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Status fault(gunrar_status code, std::string message) const {
    return {code, std::move(message), path_};
  }

 protected:
  Source(uint64_t size, Bytes view, std::string path)
      : size_(size), view_(view), path_(std::move(path)) {}

 private:
  uint64_t size_;
  Bytes view_;
  std::string path_;
};

// The most recently opened files of a volume set that is too large to keep open.
class DescriptorCache {
 public:
  using Lease = std::shared_ptr<const Descriptor>;

  explicit DescriptorCache(size_t capacity) : slots_(capacity) {}

  // Null if the file has to be opened again.
  Lease find(size_t file_number);
  Lease add(size_t file_number, Descriptor descriptor);

 private:
  struct Slot {
    size_t file_number = 0;
    Lease descriptor;
  };

  std::mutex mutex_;
  std::vector<Slot> slots_;
  size_t added_ = 0;
};

// Opens the sources of one archive, one at a time. It must outlive them.
class SourceOpener {
 public:
  Result<std::unique_ptr<Source>> open(const gunrar_source& description);
  Result<std::unique_ptr<Source>> open_path(const std::string& path);

 private:
  const DescriptorPlan plan_ = DescriptorPlan::for_this_process();
  DescriptorCache cache_{plan_.shared_volumes};
  size_t file_count_ = 0;
};

}  // namespace gunrar::archive
