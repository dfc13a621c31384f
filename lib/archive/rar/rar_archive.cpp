#include "archive/rar/rar_archive.hpp"

#include <mutex>
#include <optional>
#include <string>

#include "archive/rar/comment.hpp"
#include "archive/rar/headers/quick_open.hpp"
#include "archive/rar/member_opener.hpp"
#include "archive/rar/set_loader.hpp"

namespace gunrar::archive {
namespace {

class RarArchive final : public ArchiveBase {
 public:
  RarArchive(const gunrar_open_options& options, std::shared_ptr<Access> shared_access)
      : ArchiveBase(std::move(shared_access)), loader_(options, access(), damage_record()) {}

  // The arguments are those of VolumeFinder::open_first().
  template <class... Sources>
  static OpenedArchive open(const gunrar_open_options& options, std::shared_ptr<Access> access,
                            Sources&&... sources) {
    auto archive = std::make_unique<RarArchive>(options, std::move(access));
    SetLoader& loader = archive->loader_;
    GUNRAR_TRY(loader.open(loader.finder().open_first(std::forward<Sources>(sources)...)));
    // Sequential input will soon have dropped the comment's bytes, so comment() caches them here.
    // If it fails, it fails again when the caller asks.
    if (loader.mode().is_sequential && loader.comment() != nullptr &&
        loader.comment()->header.encryption == nullptr) {
      static_cast<void>(archive->comment());
    }
    return {std::move(archive)};
  }

  [[nodiscard]] gunrar_archive_info info() const override {
    // `continues` is read before the entry count, so that the count is final if it is false.
    const bool continues = loader_.continues();
    const VolumeFacts& facts = loader_.first_facts();
    return {.struct_size = 0,
            .format = facts.format,
            .flags = facts.flags | (continues ? GUNRAR_ARCHIVE_CONTINUES : 0) |
                     (loader_.has_trailing_bytes() ? GUNRAR_ARCHIVE_TRAILING_BYTES : 0),
            .entry_count = catalog_.member_count(),
            .volume_count = static_cast<uint32_t>(catalog_.volume_count()),
            .first_volume_number = loader_.first_number(),
            .damage = damage().error(),
            .password_number =
                static_cast<uint32_t>(access().keyring.header_password().value_or(-1) + 1),
            .recovery_volume_count = loader_.finder().recovery_volume_count(),
            .lost_volume_count = loader_.finder().lost_volume_count()};
  }

  [[nodiscard]] uint64_t stored_bytes() const override { return loader_.stored_bytes(); }

  Result<const char*> comment() override {
    const CatalogRecord* record = loader_.comment();
    std::unique_lock lock(comment_mutex_);
    if (record != nullptr && !comment_text_) {
      // Reading may call on_password or read_at, which may ask for the comment in their turn.
      lock.unlock();
      Result<std::unique_ptr<PackedReader>> packed = members_.open_comment(
          *record, {access().keyring.max_header_rounds(), Interruption(), nullptr});
      GUNRAR_TRY(packed);
      Result<std::string> text = read_comment(record->header, **packed);
      GUNRAR_TRY(text);
      if (access().charset && loader_.first_facts().format != GUNRAR_FORMAT_RAR5 &&
          !record->header.is_utf16) {
        *text = access().charset->decode(*text);
      }
      lock.lock();
      if (!comment_text_) {
        comment_text_ = std::move(*text);
      }
    }
    return comment_text_ ? comment_text_->c_str() : "";
  }

  [[nodiscard]] size_t entry_count() const override { return catalog_.member_count(); }
  [[nodiscard]] const Entry& entry(size_t index) const override {
    return catalog_.member(index).entry();
  }

  [[nodiscard]] const Entry& entry_in_loop(size_t index, Fields fields) const override {
    if (index + kPrefetchEntries < entry_count()) {
      prefetch(catalog_.member(index + kPrefetchEntries).header.entry, fields);
    }
    return entry(index);
  }

  [[nodiscard]] EntrySummary summary() const override {
    return unread() == Unread::kNothing ? catalog_.summary()
                                        : EntrySummary{UINT32_MAX, 0, UINT64_MAX};
  }

  [[nodiscard]] bool opens_volumes_on_demand() const override {
    return loader_.mode().volumes_on_demand;
  }
  [[nodiscard]] bool is_sequential() const override { return loader_.mode().is_sequential; }
  [[nodiscard]] bool reads_through_callbacks() const override {
    return loader_.reads_through_callbacks();
  }

  [[nodiscard]] Unread unread() const override { return loader_.unread(); }

  Result<bool> reach_entry(size_t index) override {
    if (unread() != Unread::kNothing && index >= entry_count()) {
      GUNRAR_TRY(loader_.load_until([&] { return index < entry_count(); }));
    }
    return index < entry_count();
  }

  Status read_more() override {
    bool has_read = false;
    return loader_.load_until([&] { return std::exchange(has_read, true); });
  }

  Status confirm_header(size_t index) const override {
    const FileHeader& header = catalog_.member(index).header;
    return header.copy ? confirm(*header.copy, catalog_.volume(header.entry.first_volume))
                       : Status();
  }

  Result<std::unique_ptr<PackedReader>> open_packed(size_t index, uint64_t max_key_rounds,
                                                    const Interruption& interruption,
                                                    WorkQueue* workers,
                                                    MemoryBudget* budget) override {
    GUNRAR_TRY(confirm_header(index));
    return members_.open(index, {max_key_rounds, interruption, workers, budget});
  }

  [[nodiscard]] std::shared_ptr<void> keep_packed(size_t index) const override {
    const CatalogRecord& member = catalog_.member(index);
    const FileHeader& header = member.header;
    return member.split == nullptr ? catalog_.volume(header.entry.first_volume)
                                         .keep(header.data_offset, header.entry.packed_size)
                                   : nullptr;
  }

  [[nodiscard]] uint32_t password_number(size_t index) const override {
    const uint32_t number = catalog_.member(index).password_number;
    return number != CatalogRecord::kNoPasswordFits ? number : 0;
  }

 private:
  [[nodiscard]] const Source* volume(uint32_t index) const override {
    return index < catalog_.volume_count() ? &catalog_.volume(index) : nullptr;
  }
  [[nodiscard]] uint32_t header_count(uint32_t volume_index) const override {
    return loader_.header_count(volume_index);
  }

  SetLoader loader_;
  const Catalog& catalog_ = loader_.catalog();
  MemberOpener members_{catalog_, access().keyring, loader_};

  LeafMutex comment_mutex_;
  std::optional<std::string> comment_text_;
};

}  // namespace

OpenedArchive open_rar(const gunrar_open_options& options, std::shared_ptr<Access> access,
                       Result<std::unique_ptr<Source>> source, const char* path) {
  return RarArchive::open(options, std::move(access), std::move(source), path);
}

OpenedArchive open_rar(const gunrar_open_options& options, std::shared_ptr<Access> access,
                       std::span<const gunrar_source> sources) {
  return RarArchive::open(options, std::move(access), sources);
}

}  // namespace gunrar::archive
