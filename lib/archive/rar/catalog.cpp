#include "archive/rar/catalog.hpp"

#include <algorithm>
#include <string>

namespace gunrar::archive {
namespace {

// Applies the rules that hold for every container. Doing so again changes nothing.
void normalise(Entry& entry, bool is_archive_solid, bool follows_compressed) {
  if (!entry.has_data) {
    entry.codec = Codec::kStored;
    if (entry.type == GUNRAR_ENTRY_DIRECTORY || entry.type == GUNRAR_ENTRY_SYMLINK) {
      entry.size = 0;
      entry.flags &= ~GUNRAR_ENTRY_SIZE_UNKNOWN;
    }
  }
  if (entry.codec == Codec::kUnknown) {
    entry.fault.update({GUNRAR_UNSUPPORTED, "the member uses an unknown compression method"});
  }
  const bool is_compressed = entry.codec != Codec::kStored;
  // Before RAR 2.0, only the archive says that it is solid.
  const bool claims_solid =
      entry.codec == Codec::kRar15 ? is_archive_solid : entry.has(GUNRAR_ENTRY_SOLID);
  entry.flags &= ~GUNRAR_ENTRY_SOLID;
  entry.flags |= is_compressed && claims_solid && follows_compressed ? GUNRAR_ENTRY_SOLID : 0;
}

}  // namespace

StoredDigest StoredDigest::of(const Entry& entry, DigestKind kind) {
  return {kind, entry.has(GUNRAR_ENTRY_KEYED_CHECKSUM), {entry.crc32, entry.blake2}};
}

SplitMember::SplitMember(const FileHeader& first, const Source& volume, bool keeps_entries)
    : keeps_entries_(keeps_entries), entries_{first.entry}, latest_(&entries_.front()) {
  add_part(first, volume);
}

void SplitMember::add_part(const FileHeader& header, const Source& volume) {
  const bool continues = header.entry.has(GUNRAR_ENTRY_SPLIT_AFTER);
  const uint64_t start = parts_.empty() ? 0 : parts_.back().part.end();
  const DigestKind packed_kind =
      continues && header.sums_packed_part ? header.digest_kind : DigestKind::kNone;
  parts_.push_back({{&volume, header.data_offset, header.entry.packed_size, start},
                    StoredDigest::of(header.entry, packed_kind)});
  progress_.awaits_volume = continues;
  progress_.digest_kind = header.digest_kind;
}

void SplitMember::add(const FileHeader& next, const Source& volume) {
  // The last part has the checksum of the whole member.
  constexpr uint32_t kFlagsOfLastPart = GUNRAR_ENTRY_SPLIT_AFTER | GUNRAR_ENTRY_HAS_CRC32 |
                                        GUNRAR_ENTRY_HAS_BLAKE2 | GUNRAR_ENTRY_KEYED_CHECKSUM;
  const std::lock_guard lock(mutex_);
  if (keeps_entries_) {
    entries_.push_front(entries_.front());
  }
  add_part(next, volume);
  Entry& entry = entries_.front();
  entry.flags = (entry.flags & ~kFlagsOfLastPart) | (next.entry.flags & kFlagsOfLastPart);
  entry.crc32 = next.entry.crc32;
  entry.blake2 = next.entry.blake2;
  entry.packed_size = parts_.back().part.end();
  entry.last_volume = next.entry.last_volume;
  entry.fault.update(next.entry.fault);
  // A member that RAR read from a pipe has its size only in the last part.
  if (entry.has(GUNRAR_ENTRY_SIZE_UNKNOWN) && !progress_.awaits_volume &&
      !next.entry.has(GUNRAR_ENTRY_SIZE_UNKNOWN)) {
    entry.flags &= ~GUNRAR_ENTRY_SIZE_UNKNOWN;
    entry.size = next.entry.size;
  }
  latest_.store(&entry, std::memory_order_release);
}

void SplitMember::cut(const Status& reason) {
  const std::lock_guard lock(mutex_);
  progress_.awaits_volume = false;
  progress_.fault.update(reason);
}

void SplitMember::set_owner(const Owner& owner) {
  const std::lock_guard lock(mutex_);
  // If the newest Entry has the owner from an earlier part, the older ones have it too.
  for (auto entry = entries_.begin(); entry != entries_.end() && !entry->owner.get(); ++entry) {
    entry->owner.set(owner);
  }
}

std::pair<VolumePart, SplitMember::Progress> SplitMember::locate(uint64_t offset) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::partition_point(
      parts_.begin(), parts_.end() - 1,
      [&](const CheckedPart& checked) { return checked.part.end() <= offset; });
  return {found->part, progress_};
}

SplitMember::Progress SplitMember::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

std::vector<SplitMember::CheckedPart> SplitMember::parts() const {
  const std::lock_guard lock(mutex_);
  return parts_;
}

void Catalog::begin_volume(std::unique_ptr<Source> source, bool is_solid) {
  volumes_.emplace_back(std::move(source));
  is_solid_ |= is_solid;
}

bool Catalog::continues_member(const FileHeader& header) const {
  return header.entry.has(GUNRAR_ENTRY_SPLIT_BEFORE) && unfinished_ != nullptr &&
         unfinished_->entry().last_volume + 1 < volume_count() &&
         unfinished_->entry().name == header.entry.name;
}

void Catalog::add(KeptHeader kept, const Status& damage) {
  FileHeader& header = *kept;
  Entry& entry = header.entry;
  const Source& source = *volumes_.back();
  entry.first_volume = entry.last_volume = volume_count() - 1;
  const bool continues = entry.has(GUNRAR_ENTRY_SPLIT_AFTER);

  if (continues_member(header)) {
    // The rest of a member that has lost a part is of no use, and is not listed again.
    if (unfinished_->progress().awaits_volume) {
      unfinished_->add(header, source);
    }
    if (!continues) {
      unfinished_ = nullptr;
    }
  } else {
    if (unfinished_ != nullptr) {
      std::exchange(unfinished_, nullptr)->cut(broken_chain(damage));
    }
    if (entry.has(GUNRAR_ENTRY_SPLIT_BEFORE)) {
      entry.fault.update(gap_.ok() ? broken_chain(damage) : gap_);
    }
    normalise(entry, is_solid_, has_compressed_member_);
    has_compressed_member_ |= entry.is_compressed();
    summary_.add(entry);
    if (header.owner) {
      entry.owner.set(*owners_.insert(std::move(*header.owner)).first);
      header.owner.reset();
    }
    auto split =
        continues ? std::make_unique<SplitMember>(header, source, is_read_while_growing_) : nullptr;
    unfinished_ = members_.emplace_back(std::move(kept), std::move(split)).split.get();
  }
  if (!gap_.ok()) {
    gap_ = {};
  }
}

std::function<bool(FileHeader&)> Catalog::preparer() const {
  return [volume = static_cast<uint32_t>(volume_count() - 1),
          is_solid = is_solid_](FileHeader& header) {
    Entry& entry = header.entry;
    if (entry.has(GUNRAR_ENTRY_SPLIT_BEFORE | GUNRAR_ENTRY_SPLIT_AFTER) || header.owner) {
      return false;
    }
    entry.first_volume = entry.last_volume = volume;
    normalise(entry, is_solid, true);
    return true;
  };
}

bool Catalog::try_add(const HeaderGatherer::Run& run) {
  if (unfinished_ != nullptr || !gap_.ok() ||
      (!has_compressed_member_ && run.summary.has_compressed())) {
    return false;
  }
  summary_.add(run.summary);
  for (HeaderGatherer::Parsed& parsed : run.headers) {
    members_.emplace_back(std::move(parsed.file), nullptr);
  }
  return true;
}

void Catalog::set_last_owner(Owner&& owner) {
  if (members_.size() == 0) {
    return;
  }
  const Owner& kept = *owners_.insert(std::move(owner)).first;
  members_.back().header.entry.owner.set(kept);
  if (members_.back().split != nullptr) {
    members_.back().split->set_owner(kept);
  }
}

void Catalog::end_volume(const Status& damage) {
  if (unfinished_ != nullptr && unfinished_->entry().last_volume + 1 != volume_count()) {
    unfinished_->cut(broken_chain(damage));
  }
  // The start of a member that the next volume continues may have been lost with it.
  gap_.update(damage);
}

void Catalog::note_gap(const Status& reason) {
  if (unfinished_ != nullptr) {
    unfinished_->cut(reason);
  }
  gap_ = reason;
}

Status Catalog::broken_chain(const Status& damage) {
  Status fault = damage;
  fault.update(
      volumes_.back()->fault(GUNRAR_CORRUPT, "the parts of a split member do not fit together"));
  chain_fault_.update(fault);
  return fault;
}

}  // namespace gunrar::archive
