// The members of an archive, and where their packed bytes lie.
#pragma once

#include <atomic>
#include <forward_list>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "archive/rar/headers/header_gatherer.hpp"
#include "archive/volume_part.hpp"
#include "os/fork.hpp"
#include "scheduling/stable_vector.hpp"

namespace gunrar::archive {

// What a header says about the checksum of some bytes.
struct StoredDigest {
  DigestKind kind = DigestKind::kNone;
  bool is_keyed = false;
  Digest value;

  static StoredDigest of(const Entry& entry, DigestKind kind);
};

// The parts of a member that does not end in the volume where it starts. Thread-safe, since more of
// them may arrive while the member is being read.
class SplitMember {
 public:
  struct CheckedPart {
    VolumePart part;
    StoredDigest packed_digest;
  };

  struct Progress {
    bool awaits_volume = true;
    Status fault;  // why the member goes no further, if its end was lost
    DigestKind digest_kind = DigestKind::kNone;
  };

  // `keeps_entries`: whether an Entry may be in use by the time a later part arrives.
  SplitMember(const FileHeader& first, const Source& volume, bool keeps_entries);

  void add(const FileHeader& next, const Source& volume);
  void cut(const Status& reason);
  void set_owner(const Owner& owner);

  [[nodiscard]] const Entry& entry() const { return *latest_.load(std::memory_order_acquire); }
  // The part that holds byte `offset`, or else the last part, with the progress at that moment.
  [[nodiscard]] std::pair<VolumePart, Progress> locate(uint64_t offset) const;
  [[nodiscard]] Progress progress() const;
  [[nodiscard]] std::vector<CheckedPart> parts() const;

 private:
  void add_part(const FileHeader& header, const Source& volume);

  mutable LeafMutex mutex_;
  std::vector<CheckedPart> parts_;
  Progress progress_;
  bool keeps_entries_;
  std::forward_list<Entry> entries_;  // the newest first
  std::atomic<const Entry*> latest_ = nullptr;
};

struct CatalogRecord {
  CatalogRecord(KeptHeader first, std::unique_ptr<SplitMember> parts)
      : split(std::move(parts)), header(*first), kept_(std::move(first)) {}

  [[nodiscard]] const Entry& entry() const {
    return split == nullptr ? header.entry : split->entry();
  }

  std::unique_ptr<SplitMember> split;  // null for a member in one piece
  const FileHeader& header;            // of the first part

  // Counted from 1, once it has been found.
  static constexpr uint32_t kNoPasswordFits = UINT32_MAX;
  mutable std::atomic<uint32_t> password_number = 0;

 private:
  KeptHeader kept_;
};

// One thread adds the headers of one volume after another, while any thread may read.
class Catalog {
 public:
  explicit Catalog(bool is_read_while_growing) : is_read_while_growing_(is_read_while_growing) {}

  [[nodiscard]] size_t member_count() const { return members_.size(); }
  [[nodiscard]] const CatalogRecord& member(size_t index) const { return members_[index]; }
  [[nodiscard]] size_t volume_count() const { return volumes_.size(); }
  [[nodiscard]] const Source& volume(size_t index) const { return *volumes_[index]; }

  // The remaining methods are for the thread that adds headers.
  HeaderMemory& memory() { return memory_; }
  // Other threads may call this once all headers have been added.
  [[nodiscard]] const EntrySummary& summary() const { return summary_; }

  void begin_volume(std::unique_ptr<Source> source, bool is_solid);
  // Whether the header is a later part of a member that is listed already.
  [[nodiscard]] bool continues_member(const FileHeader& header) const;
  // `damage` is the first fault of the current volume, if any so far.
  void add(KeptHeader kept, const Status& damage);
  // For HeaderGatherer::Setup::prepare, in the latest volume. It accepts a member in one piece and
  // without an owner, and changes its header as add() would after a compressed member.
  [[nodiscard]] std::function<bool(FileHeader&)> preparer() const;
  // Adds a run of such headers, unless add() would do anything else with them.
  bool try_add(const HeaderGatherer::Run& run);
  void set_last_owner(Owner&& owner);
  void end_volume(const Status& damage);
  [[nodiscard]] bool awaits_part() const { return unfinished_ != nullptr; }
  // The first fault of a split member that lacked a part although no volume was missing. It counts
  // as damage to the archive, since whole members may have been lost with that part.
  [[nodiscard]] const Status& chain_fault() const { return chain_fault_; }
  // No later header continues the latest member, because a volume is missing or the set is over.
  void note_gap(const Status& reason);

 private:
  Status broken_chain(const Status& damage);

  HeaderMemory memory_;
  std::set<Owner> owners_;
  StableVector<CatalogRecord> members_;
  StableVector<std::unique_ptr<Source>> volumes_;
  const bool is_read_while_growing_;
  EntrySummary summary_;
  bool is_solid_ = false;
  bool has_compressed_member_ = false;
  // The latest member, if it is split and its last part has not come. It stays set after
  // SplitMember::cut(), so that the member's remaining parts are recognised and skipped.
  SplitMember* unfinished_ = nullptr;
  Status chain_fault_;
  Status gap_;  // the latest, until a member follows it
};

}  // namespace gunrar::archive
