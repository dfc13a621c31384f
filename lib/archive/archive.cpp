#include "archive/archive.hpp"

#include <mutex>
#include <optional>
#include <string>

#include "archive/catalog.hpp"
#include "archive/comment.hpp"
#include "archive/limits.hpp"
#include "archive/member_reader.hpp"
#include "archive/volume_finder.hpp"

namespace gunrar {
namespace archive {
namespace {

using Sequel = HeaderScanner::Sequel;

// A lone archive is a set of one volume.
class VolumeSet final : public Archive, private VolumeLoader {
 public:
  explicit VolumeSet(const gunrar_open_options& options)
      : single_volume_((options.flags & GUNRAR_OPEN_SINGLE_VOLUME) != 0),
        on_demand_((options.flags & GUNRAR_OPEN_VOLUMES_ON_DEMAND) != 0),
        max_members_(options.max_members != 0 ? options.max_members : kDefaultMaxMembers),
        keyring_(options),
        finder_(options, keyring_),
        catalog_(on_demand_) {}

  Status open_sources(std::span<const gunrar_source> sources) {
    Result<OpenedVolume> first = finder_.open_first(sources);
    GUNRAR_TRY(first);
    const HeaderScanner& scanner = *first->scanner;
    first_facts_ = scanner.facts();
    first_number_ = first->number;
    note(finder_.damage());
    if (first_number_ != 0) {
      catalog_.interrupt(finder_.missing(first_number_ - 1));
    }
    GUNRAR_TRY(load(*first));
    // Without a sound start, there has to be something to recover.
    if (catalog_.member_count() == 0 && (!first_facts_.has_main_header || scanner.was_refused())) {
      GUNRAR_TRY(scanner.damage());
    }
    on_demand_ = on_demand_ && next_number_.has_value();
    while (!on_demand_ && next_number_) {
      GUNRAR_TRY(load_next());
    }
    return {};
  }

  [[nodiscard]] gunrar_archive_info info() const override {
    const std::lock_guard lock(state_mutex_);
    return {.struct_size = 0,
            .format = first_facts_.format,
            .flags = first_facts_.flags | (continues_ ? GUNRAR_ARCHIVE_CONTINUES : 0),
            .entry_count = catalog_.member_count(),
            .volume_count = static_cast<uint32_t>(catalog_.volume_count()),
            .first_volume_number = first_number_,
            .damage = damage_.error()};
  }

  [[nodiscard]] Status damage() const override {
    const std::lock_guard lock(state_mutex_);
    return damage_;
  }

  [[nodiscard]] uint64_t stored_bytes() const override { return stored_bytes_; }

  [[nodiscard]] const char* volume_path(uint32_t index) const override {
    return index < catalog_.volume_count() ? catalog_.volume(index).path().c_str() : nullptr;
  }

  Result<const char*> comment() override {
    std::unique_lock lock(state_mutex_);
    if (comment_ != nullptr && !comment_text_) {
      // Reading may call on_password or read_at, which may ask for the comment in their turn.
      lock.unlock();
      Result<std::unique_ptr<PackedReader>> packed =
          open_reader(*comment_, keyring_.max_header_rounds(), {});
      GUNRAR_TRY(packed);
      Result<std::string> text = read_comment(comment_->header, **packed);
      GUNRAR_TRY(text);
      lock.lock();
      if (!comment_text_) {
        comment_text_ = std::move(*text);
      }
    }
    return comment_text_ ? comment_text_->c_str() : "";
  }

  [[nodiscard]] size_t entry_count() const override { return catalog_.member_count(); }
  [[nodiscard]] const Entry& entry(size_t index) const override {
    // Entries are nearly always walked in order, and lie too far apart for the hardware to notice.
    constexpr size_t kPrefetchEntries = 12;
    if (index + kPrefetchEntries < catalog_.member_count()) {
      const Member& coming = catalog_.member(index + kPrefetchEntries);
      __builtin_prefetch(&coming);
      __builtin_prefetch(&coming.header.entry.name);
    }
    return catalog_.member(index).entry();
  }

  [[nodiscard]] bool opens_volumes_on_demand() const override { return on_demand_; }

  bool reach_entry(size_t index) override {
    if (on_demand_ && index >= entry_count()) {
      load_until([&] { return index < entry_count(); });
    }
    return index < entry_count();
  }

  Result<std::unique_ptr<PackedReader>> open_packed(size_t index, uint64_t max_key_rounds,
                                                    const Interruption& interruption) override {
    return open_reader(catalog_.member(index), max_key_rounds, interruption);
  }

 private:
  Result<std::unique_ptr<PackedReader>> open_reader(const Member& member, uint64_t max_key_rounds,
                                                    const Interruption& interruption) {
    const ReaderContext context{member, catalog_.volume(member.header.entry.first_volume), *this,
                                first_facts_.has(GUNRAR_ARCHIVE_ENCRYPTED_HEADERS)};
    return open_member(context, keyring_, max_key_rounds, interruption);
  }

  void load_until(const std::function<bool()>& is_enough) override {
    if (loading_mutex_.is_held_by_this_thread()) {
      return;  // called from on_volume, whose volume is the next one
    }
    const std::lock_guard lock(loading_mutex_);
    while (next_number_ && !is_enough()) {
      if (const Status status = guarded([&] { return load_next(); }); !status.ok()) {
        note(status);
        end_set(status);
      }
    }
  }

  // Fails only if the archive as a whole is refused.
  Status load_next() {
    const uint32_t number = *next_number_;
    Result<OpenedVolume> volume = finder_.open(number);
    if (volume.ok()) {
      return load(*volume);
    }
    note(volume.status());
    catalog_.interrupt(volume.status());
    next_number_ = finder_.find_from(number + 1);
    set_continues(next_number_.has_value());
    return {};
  }

  Status load(OpenedVolume& volume) {
    HeaderScanner& scanner = *volume.scanner;
    stored_bytes_ = saturating_add(stored_bytes_, volume.source->size());
    catalog_.begin_volume(std::move(volume.source), scanner.facts().has(GUNRAR_ARCHIVE_SOLID));
    FileHeader header(catalog_.names());
    for (Block::Kind kind{}; (kind = scanner.next(header)) != Block::Kind::kEnd;) {
      if (kind == Block::Kind::kComment) {
        keep_if_archive_comment(std::move(header));
      } else if (entry_count() < max_members_ || catalog_.continues_member(header)) {
        catalog_.add(std::move(header), scanner.damage());
      } else {
        return {GUNRAR_LIMIT_EXCEEDED,
                "the archive has more than " + std::to_string(max_members_) + " members"};
      }
    }
    catalog_.end_volume(scanner.damage());
    note(scanner.damage());

    const uint32_t next = volume.number + 1;
    const Sequel sequel = scanner.sequel();
    if (single_volume_ && sequel != Sequel::kNone) {
      end_set(finder_.missing(next));
      set_continues(sequel == Sequel::kAnnounced);
    } else if (sequel != Sequel::kNone || finder_.has_listed_from(next)) {
      next_number_ = next;
      set_continues(true);
    } else if (catalog_.awaits_part()) {
      end_set({GUNRAR_CORRUPT, "the member continues, but the archive has no further volume"});
    } else {
      next_number_.reset();
      set_continues(false);
    }
    return {};
  }

  // A comment that follows a member belongs to that member.
  void keep_if_archive_comment(FileHeader&& header) {
    if (catalog_.volume_count() == 1 && entry_count() == 0 && comment_ == nullptr) {
      comment_ = std::make_unique<Member>(std::move(header), nullptr);
    }
  }

  void end_set(const Status& reason) {
    catalog_.interrupt(reason);
    next_number_.reset();
    set_continues(false);
  }

  void note(const Status& fault) {
    const std::lock_guard lock(state_mutex_);
    damage_.update(fault);
  }

  void set_continues(bool continues) {
    const std::lock_guard lock(state_mutex_);
    continues_ = continues;
  }

  // Fixed once the archive is open.
  const bool single_volume_;
  bool on_demand_;
  const uint64_t max_members_;
  VolumeFacts first_facts_;
  uint32_t first_number_ = 0;

  Keyring keyring_;

  // Held while a volume is opened, which may wait for the caller's callback. Queries never take it.
  OwnedMutex loading_mutex_;
  VolumeFinder finder_;
  Catalog catalog_;
  std::unique_ptr<Member> comment_;  // fixed too, but its name lies in the catalog
  std::optional<uint32_t> next_number_;
  std::atomic<uint64_t> stored_bytes_ = 0;

  mutable std::mutex state_mutex_;
  Status damage_;
  bool continues_ = false;
  std::optional<std::string> comment_text_;
};

}  // namespace
}  // namespace archive

Result<std::shared_ptr<Archive>> Archive::open(std::span<const gunrar_source> sources,
                                               const gunrar_open_options& options) {
  auto set = std::make_shared<archive::VolumeSet>(options);
  GUNRAR_TRY(set->open_sources(sources));
  return {std::move(set)};
}

}  // namespace gunrar
