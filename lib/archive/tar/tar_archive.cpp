#include "archive/tar/tar_archive.hpp"

#include <atomic>
#include <mutex>

#include "archive/single_file_archive.hpp"
#include "archive/tar/scanner.hpp"
#include "archive/volume_part.hpp"
#include "scheduling/stable_vector.hpp"
#include "scheduling/work_queue.hpp"

namespace gunrar::archive {
namespace tar {
namespace {

// How many headers one read_more() reads, unless the input is sequential.
constexpr size_t kStepsPerBatch = 256;
// Sequential input is passed over in steps of this size, between which a job can be stopped.
constexpr uint64_t kPassedBytes = kMiB;

class TarReader final : public PackedReader {
 public:
  explicit TarReader(const VolumePart& part) : part_(part) {}

  Result<size_t> read(uint64_t offset, MutableBytes into) override {
    return part_.read(offset, into, true);
  }
  void will_read(uint64_t from, uint64_t to) const override { part_.will_read(from, to); }
  [[nodiscard]] Bytes view() const override { return part_.view(); }
  [[nodiscard]] StoredPlace place_in_file() const override { return part_.place_in_file(); }
  [[nodiscard]] bool can_seek() const override { return true; }

  [[nodiscard]] DigestKind digest_kind() const override { return DigestKind::kNone; }
  Status verify(const Digest& /*computed*/) override { return {}; }
  Status explain(Status failure) override {
    GUNRAR_TRY(part_.check_presence());
    return failure;
  }

 private:
  const VolumePart part_;
};

class TarArchive final : public SingleFileArchive {
 public:
  TarArchive(std::shared_ptr<Access> access, std::unique_ptr<Source> source)
      : SingleFileArchive(GUNRAR_FORMAT_TAR, std::move(access), std::move(source)) {}

  Status open(const gunrar_open_options& options) {
    const bool is_on_demand =
        is_sequential() || (options.flags & GUNRAR_OPEN_HEADERS_ON_DEMAND) != 0;
    while (!is_whole_ && (!is_on_demand || members_.size() == 0)) {
      GUNRAR_TRY(access().deadline.interruption());
      GUNRAR_TRY(read_batch());
    }
    return members_.size() == 0 ? damage() : Status();
  }

  Result<const char*> comment() override { return ""; }

  [[nodiscard]] size_t entry_count() const override { return members_.size(); }
  [[nodiscard]] const Entry& entry(size_t index) const override { return members_[index].entry; }
  [[nodiscard]] const Entry& entry_in_loop(size_t index, Fields fields) const override {
    if (index + kPrefetchEntries < entry_count()) {
      prefetch(entry(index + kPrefetchEntries), fields);
    }
    return entry(index);
  }
  [[nodiscard]] EntrySummary summary() const override {
    return is_whole_ ? summary_
                     : EntrySummary{.flags = kPossibleFlags | GUNRAR_ENTRY_HAS_OTHER_CHECKSUM};
  }

  [[nodiscard]] Unread unread() const override {
    return is_whole_         ? Unread::kNothing
           : is_sequential() ? Unread::kVolumeOnDemand
                             : Unread::kHeaders;
  }
  Result<bool> reach_entry(size_t index) override {
    if (!is_whole_ && index >= entry_count()) {
      GUNRAR_TRY(read_until([&] { return index < entry_count(); }));
    }
    return index < entry_count();
  }
  Status read_more() override {
    bool has_read = false;
    return read_until([&] { return std::exchange(has_read, true); });
  }

  Status confirm_header(size_t /*index*/) const override { return {}; }
  Result<std::unique_ptr<PackedReader>> open_packed(size_t index, uint64_t /*max_key_rounds*/,
                                                    const Interruption& /*interruption*/,
                                                    WorkQueue* /*workers*/,
                                                    MemoryBudget* /*budget*/) override {
    const auto& [opened, data_offset] = members_[index];
    GUNRAR_TRY(opened.fault);
    return {std::make_unique<TarReader>(
        VolumePart{&source(), data_offset, opened.has_data ? opened.size : 0})};
  }
  [[nodiscard]] uint32_t password_number(size_t /*index*/) const override { return 0; }

 private:
  [[nodiscard]] uint32_t archive_flags() const override {
    return !is_whole_            ? GUNRAR_ARCHIVE_CONTINUES
           : has_trailing_bytes_ ? GUNRAR_ARCHIVE_TRAILING_BYTES
                                 : 0;
  }

  // Fails only with a read that can be tried again. Any other failure ends the list, as damage.
  template <class IsEnough>
  Status read_until(IsEnough is_enough) {
    if (reading_mutex_.is_held_by_this_thread()) {
      return {};  // called from the source's own callback
    }
    const Blocking blocking;
    const std::lock_guard lock(reading_mutex_);
    if (reading_mutex_.take_was_abandoned()) {
      end({GUNRAR_CANCELLED, "the process forked while the archive's headers were being read"});
    }
    while (!is_whole_ && !is_enough()) {
      const Status status = guarded([&] { return read_batch(); });
      if (is_failed_read(status) && !is_sequential()) {
        return status;
      }
      if (!status.ok()) {
        end(status);
      }
    }
    return {};
  }

  Status read_batch() {
    if (is_sequential()) {
      return read_arriving();
    }
    for (size_t count = 0; count < kStepsPerBatch && !scanner_.has_ended(); ++count) {
      GUNRAR_TRY(step());
    }
    if (scanner_.has_ended()) {
      end(scanner_.damage());
    }
    return {};
  }

  // Waits for one header, and takes those after it that have arrived. It waits for no more once it
  // has listed a member, whose bytes the input would otherwise drop.
  Status read_arriving() {
    const uint64_t passed = saturating_add(source().arrived_bytes(), kPassedBytes);
    if (scanner_.has_ended()) {
      GUNRAR_TRY(source().await(passed));
      if (source().size() < passed) {
        end(scanner_.damage());
      }
      return {};
    }
    if (passed < std::min(scanner_.offset(), source().size())) {
      return source().await(passed);
    }
    const size_t first = members_.size();
    GUNRAR_TRY(step());
    const uint64_t arrived = source().arrived_bytes();
    if (members_.size() != first) {
      source().hold_from(members_.back().data_offset);
      while (!scanner_.has_ended() && scanner_.can_step_within(arrived)) {
        GUNRAR_TRY(step());
      }
    }
    // Nothing is gained by reading on after a corrupt header.
    if (!scanner_.damage().ok() && scanner_.damage().code() != GUNRAR_TRUNCATED) {
      end(scanner_.damage());
    }
    return {};
  }

  Status step() {
    Result<std::optional<TarMember>> found = scanner_.step();
    GUNRAR_TRY(found);
    std::optional<TarMember>& member = *found;
    if (!member) {
      return {};
    }
    if (members_.size() == access().max_members) {
      return access().too_many_members();
    }
    if (Entry& added = member->entry; added.type == GUNRAR_ENTRY_HARD_LINK) {
      if (const std::optional<size_t> target = find(added.link_target)) {
        resolve_hard_link(entry(*target), added);
      }
    }
    member->entry.flags |= source().has_outer_checksum() ? GUNRAR_ENTRY_HAS_OTHER_CHECKSUM : 0;
    summary_.add(member->entry);
    members_.emplace_back(std::move(*member));
    return {};
  }

  void end(const Status& fault) {
    damage_record().note(fault.or_at(source().path()));
    has_trailing_bytes_ = fault.ok() && source().has_trailing_bytes(scanner_.offset());
    is_whole_ = true;
  }

  // Held while headers are read, which may wait for the caller's callback. Queries never take it.
  OwnedMutex reading_mutex_;
  Scanner scanner_{source(), access().deadline, access().charset.get()};
  StableVector<TarMember> members_;
  // Other threads read these two only once `is_whole_`.
  EntrySummary summary_;
  bool has_trailing_bytes_ = false;
  std::atomic<bool> is_whole_ = false;
};

}  // namespace
}  // namespace tar

OpenedArchive open_tar(const gunrar_open_options& options, std::shared_ptr<Access> access,
                       std::unique_ptr<Source> source) {
  auto archive = std::make_unique<tar::TarArchive>(std::move(access), std::move(source));
  GUNRAR_TRY(archive->open(options));
  return {std::move(archive)};
}

bool starts_as_tar(Bytes first_block) {
  if (first_block.size() < tar::kBlockBytes) {
    return false;
  }
  const tar::Header header(first_block.first(tar::kBlockBytes));
  return header.size() && header.has_right_checksum();
}

}  // namespace gunrar::archive
