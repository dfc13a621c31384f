#include "engine/read/cursor.hpp"

#include <algorithm>
#include <utility>

namespace gunrar {

Cursor::Cursor(const Setting& setting)
    : decoders_(setting.decoders),
      cache_(setting.cache),
      queue_(setting.queue),
      waiter_(idle_actor_, setting.priority, setting.may_exceed_limit) {
  archive = &setting.archive;
  destination = this;
  workers = queue_.get();
  budget = &decoders_.budget();
  counters = &own_counters_;
  priority = setting.priority;
  is_interactive = true;
}

Cursor::~Cursor() {
  stop_waiting();
  drop_decoder();
}

void Cursor::drop_decoder() {
  if (decoder_) {
    decoder_->stop();
    decoder_.reset();
  }
}

bool Cursor::leads_to(size_t index) const {
  const size_t next = next_index();
  return next != 0 && index >= next && start_of_solid_run(*archive, index, next - 1) < next;
}

Status Cursor::aim(Aim aim) {
  const Entry& entry = archive->entry(aim.index);
  max_key_rounds = aim.limits->max_key_rounds();
  is_stored_ = !entry.is_compressed();
  is_solid_ = !is_stored_ && ((archive->info().flags & GUNRAR_ARCHIVE_SOLID) != 0 ||
                              entry.has(GUNRAR_ENTRY_SOLID));
  std::vector<size_t> members;
  uint64_t bytes = 0;
  const size_t first =
      is_stored_ ? aim.index : start_of_solid_run(*archive, aim.index, next_index());
  for (size_t index = first; index < aim.index; ++index) {
    if (const Entry& earlier = archive->entry(index);
        earlier.is_compressed() && earlier.fault.ok()) {
      GUNRAR_TRY(aim.limits->check_dictionary(earlier.dictionary_size));
      members.push_back(index);
      bytes = saturating_add(bytes, earlier.size);
    }
  }
  GUNRAR_TRY(aim.limits->check_dictionary(is_stored_ ? 0 : entry.dictionary_size));
  GUNRAR_TRY(aim.limits->charge(saturating_add(bytes, aim.is_prepaid ? 0 : entry.size)));
  members.push_back(aim.index);
  const bool is_new = next_index() == 0;
  first_index_ = is_new ? first : first_index_;
  const MemberCache::Point point = is_new ? std::move(aim.point) : nullptr;
  const size_t first_whole = point ? point->entry_index + (point->offset != 0 ? 1 : 0) : 0;

  const std::lock_guard lock(mutex_);
  // Running out of memory from here on leaves the plan half made.
  is_spoiled_ = true;
  for (const size_t index : members) {
    const Entry& each = archive->entry(index);
    const bool is_kept = aim.keeps_members && is_solid_ && index >= first_whole &&
                         cache_.suits(each.size) && !each.has(GUNRAR_ENTRY_SIZE_UNKNOWN) &&
                         !cache_.find({archive, index});
    if (is_kept) {
      kept_.try_emplace(index);
    }
    plan_.approach(index, each);
    plan_.take({.slot = index, .is_wanted = is_kept || index == aim.index});
  }
  plan_.publish(!is_solid_);
  is_spoiled_ = false;
  target_ = aim.index;
  keeps_target_ = kept_.contains(aim.index);
  limits_ = std::move(aim.limits);
  arriving_.clear();
  ready_.clear();
  arriving_outcome_ = outcome_ = std::nullopt;
  taken_ = offset_ = 0;
  if (point && plan_.compressed.length().streams == 1 &&
      plan_.compressed[0].sizes().dictionary == point->dictionary_size) {
    point_ = point;
    is_resumed_ = true;
    offset_ = point->entry_index == aim.index ? point->offset : 0;
  }
  skipped_ = {};
  return {};
}

size_t Cursor::take(uint64_t offset, MutableBytes into) {
  size_t count = 0;
  while (true) {
    const size_t skipped = std::min<uint64_t>(ready_.size() - taken_, offset + count - offset_);
    const size_t copied = std::min(ready_.size() - taken_ - skipped, into.size() - count);
    skipped_.crc32 = update_crc32(skipped_.crc32, Bytes(ready_).subspan(taken_, skipped));
    skipped_.bytes += skipped;
    std::copy_n(ready_.begin() + taken_ + skipped, copied, into.begin() + count);
    taken_ += skipped + copied;
    offset_ += skipped + copied;
    count += copied;
    if (taken_ != ready_.size()) {
      return count;
    }
    ready_.clear();
    taken_ = 0;
    const std::lock_guard lock(mutex_);
    if (arriving_.empty()) {
      outcome_ = arriving_outcome_;
      return count;
    }
    ready_.swap(arriving_);
  }
}

bool Cursor::step(const Interruption& interruption) {
  Stream& stream = (is_stored_ ? plan_.cpu_only : plan_.compressed)[stream_index_];
  if (!decoder_ && !start_stream(stream)) {
    return false;
  }
  if (!decoder_) {
    return true;
  }
  interruption_ = &interruption;
  cpu::Progress progress = cpu::Progress::kMore;
  const Status stepped = guarded([&] {
    progress = decoder_->step();
    // Explaining a failure reads the source, which must not go on once the caller has moved on.
    if (archive->reads_through_callbacks() && progress == cpu::Progress::kMore) {
      decoder_->flush();
    }
  });
  interruption_ = nullptr;
  decoder_->reservation.note_use(dependent_queue());
  if (const Status gap = stream.gap_before(SIZE_MAX); !gap.ok()) {
    // The window is of no use to later members, and what has arrived since the gap is wrong.
    end_stream(stream, gap);
    interrupt(gap);
    const std::lock_guard lock(mutex_);
    if (!stream.gap_before(target_).ok()) {
      arriving_.clear();
      arriving_outcome_ = gap;
    }
  } else if (!stepped.ok()) {
    is_spoiled_ = true;
    end_stream(stream, stepped);
  } else if (progress == cpu::Progress::kNeedsMemory && is_resumed_) {
    // It cannot be rewound. As for any fault in the data, the reader starts anew without a point.
    end_stream(stream, invalid_data());
  } else if (progress == cpu::Progress::kNeedsMemory) {
    drop_decoder();
    stream.rewind();
  } else if (progress == cpu::Progress::kDone) {
    end_stream(stream, {});
  }
  return true;
}

// Returns false if it has to wait for memory.
bool Cursor::start_stream(Stream& stream) {
  bool is_equipped = true;
  const Status refusal = guarded([&]() -> Status {
    const Result<bool> equipped = decoders_.try_equip(decoder_, stream, waiter_);
    GUNRAR_TRY(equipped);
    is_equipped = *equipped;
    if (is_equipped) {
      decoder_->start(stream);
      decoder_->point_keeper = stream_index_ == 0 ? this : nullptr;
      if (const MemberCache::Point point = std::exchange(point_, nullptr)) {
        decoder_->resume(*point);
      }
    }
    return {};
  });
  if (!refusal.ok()) {
    is_spoiled_ = true;
    end_stream(stream, refusal);
  }
  return is_equipped;
}

// A run has another stream after this one only where its codec changes. A cursor whose last stream
// has ended has no decoder, and so is not aimed again.
void Cursor::end_stream(Stream& stream, const Status& cause) {
  drop_decoder();
  for (size_t index = 0; !cause.ok() && index < stream.length().members; ++index) {
    stream[index].finish(cause);
  }
  ++stream_index_;
}

// Spreads as many points over the run as fit beside the decoder. UINT64_MAX stands for none.
uint64_t Cursor::choose_spacing() const {
  uint64_t size = 0;
  for (size_t index = first_index_; index < archive->entry_count(); ++index) {
    const Entry& entry = archive->entry(index);
    if (index != first_index_ && starts_solid_run(entry)) {
      break;
    }
    size = saturating_add(size, entry.is_compressed() ? entry.likely_size() : 0);
  }
  const uint64_t room = std::min(cache_.point_capacity(),
                                 budget->limit() - std::min(budget->limit(), reserved_bytes()));
  // A point's state is small beside its window.
  const uint64_t window = decoder_->stream().sizes().dictionary;
  const uint64_t count = room / (window + window / 32);
  return cache_.holds(size) || count == 0 ? UINT64_MAX : size / (count + 1) + 1;
}

// Each stretch of `spacing_` bytes but the first gets one point, from the first pass to enter it.
bool Cursor::wants_point(uint64_t position) {
  const uint64_t before = std::exchange(position_, position);
  if (!keeps_points_) {
    return false;
  }
  if (!spacing_) {
    spacing_ = choose_spacing();
  }
  const uint64_t start = position - position % *spacing_;
  return before < start &&
         cache_.find_point(*archive, first_index_, saturating_add(start, *spacing_ - 1)).position <
             start;
}

void Cursor::keep_point(uint64_t position, cpu::ResumePoint point) {
  cache_.add_point(*archive, first_index_, position, std::move(point));
}

void Cursor::settle() {
  if (decoder_) {
    is_spoiled_ = is_spoiled_ || !guarded([this] {
                                    decoder_->flush();
                                    return decoder_->stream().gap_before(SIZE_MAX);
                                  }).ok();
  }
  const std::lock_guard lock(mutex_);
  limits_.reset();
  target_ = SIZE_MAX;
}

// This is called while a key is derived, on the thread that is inside step(). An interruption then
// fails the member that needed the key, so the cursor is of no further use.
Status Cursor::interruption() const {
  Status cause = interruption_ != nullptr ? interruption_->interruption() : Status();
  is_spoiled_ = is_spoiled_ || !cause.ok();
  return cause;
}

void Cursor::interrupt(const Status& cause) noexcept {
  is_spoiled_ = true;
  const std::lock_guard lock(mutex_);
  if (!arriving_outcome_) {
    arriving_outcome_ = cause;
  }
}

std::shared_ptr<Limits> Cursor::limits() {
  const std::lock_guard lock(mutex_);
  return limits_;
}

Status Cursor::charge_unannounced(uint64_t bytes) {
  Status charged = limits()->charge(bytes);
  interrupt_if_failed(charged);
  return charged;
}

Status Cursor::charge_expansion(uint64_t bytes) {
  Status charged = archive->is_sequential() ? limits()->charge_expansion(bytes) : Status();
  interrupt_if_failed(charged);
  return charged;
}

Status Cursor::write(size_t slot, uint64_t /*offset*/, Bytes bytes) {
  const std::lock_guard lock(mutex_);
  if (slot == target_ && !arriving_outcome_) {
    arriving_.insert(arriving_.end(), bytes.begin(), bytes.end());
  }
  if (const auto kept = kept_.find(slot); kept != kept_.end()) {
    kept->second.insert(kept->second.end(), bytes.begin(), bytes.end());
  }
  return {};
}

void Cursor::member_finished(Member& member, Status outcome) noexcept {
  std::unique_lock lock(mutex_);
  auto kept = kept_.extract(member.slot());
  // With no checksum, nothing vouches for what has come through a point.
  if (is_resumed_ && member.wanted() && outcome.ok() && member.digest_kind() == DigestKind::kNone) {
    outcome = Status(GUNRAR_CHECKSUM);
  }
  const bool is_verified = outcome.ok();
  if (member.slot() == target_ && !arriving_outcome_) {
    arriving_outcome_ = std::move(outcome);
  }
  lock.unlock();
  if (kept && is_verified) {
    static_cast<void>(guarded([&] {
      cache_.add({archive, member.slot()}, std::move(kept.mapped()));
    }));
  }
}

}  // namespace gunrar
