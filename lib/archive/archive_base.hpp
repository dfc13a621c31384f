// The part of an Archive that is the same for every format.
#pragma once

#include <memory>
#include <mutex>

#include "archive/access.hpp"
#include "archive/archive.hpp"
#include "archive/attachments.hpp"
#include "archive/name_index.hpp"
#include "archive/reference_index.hpp"
#include "base/prefetch.hpp"

namespace gunrar::archive {

// The first fault in an archive's headers or volumes. Thread-safe.
class Damage {
 public:
  void note(const Status& fault) {
    const std::lock_guard lock(mutex_);
    first_.update(fault);
  }
  [[nodiscard]] Status first() const {
    const std::lock_guard lock(mutex_);
    return first_;
  }

 private:
  mutable LeafMutex mutex_;
  Status first_;
};

class ArchiveBase : public Archive {
 public:
  explicit ArchiveBase(std::shared_ptr<Access> access) : access_(std::move(access)) {}

  // The result frees the attachments before the derived class's entries and sources.
  static std::shared_ptr<Archive> share(std::unique_ptr<ArchiveBase> archive);

  [[nodiscard]] Status damage() const final { return damage_.first(); }
  [[nodiscard]] const char* volume_path(uint32_t index) const final;
  [[nodiscard]] Result<gunrar_volume_info> volume_info(uint32_t index) const final;
  Status read_volume(uint32_t index, uint64_t offset, MutableBytes into) const final;
  [[nodiscard]] bool has_file(uint64_t device, uint64_t inode) const final {
    return access_->opener.has_file(device, inode);
  }

  std::optional<size_t> find(std::string_view name) final { return names_.find(name); }
  std::optional<Referent> find_referent(size_t index) final { return references_.find(index); }

  void drop_read_ahead() const final { access_->opener.drop_read_ahead(); }
  void attach(std::shared_ptr<void> attachment) final { attachments_.add(std::move(attachment)); }

 protected:
  // Null if no volume with that index has been opened.
  [[nodiscard]] virtual const Source* volume(uint32_t index) const = 0;
  // As in gunrar_volume_info.
  [[nodiscard]] virtual uint32_t header_count(uint32_t volume_index) const = 0;

  [[nodiscard]] Access& access() const { return *access_; }
  Damage& damage_record() { return damage_; }

  // For entry_in_loop().
  static constexpr size_t kPrefetchEntries = 12;
  static void prefetch(const Entry& entry, Fields fields) {
    const size_t size = fields == Fields::kAll ? sizeof(Entry) : kCacheLineBytes;
    for (size_t offset = 0; offset < size; offset += kCacheLineBytes) {
      prefetch_line(reinterpret_cast<const char*>(&entry) + offset);
    }
  }

 private:
  const std::shared_ptr<Access> access_;
  Damage damage_;
  NameIndex names_{*this};
  ReferenceIndex references_{*this};
  Attachments attachments_;
};

using OpenedArchive = Result<std::unique_ptr<ArchiveBase>>;

}  // namespace gunrar::archive
