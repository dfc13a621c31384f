#include "engine/job.hpp"

#include <algorithm>
#include <chrono>

namespace gunrar {
namespace {

bool is_failure(const Status& outcome) {
  return !outcome.ok() && outcome.code() != GUNRAR_SKIPPED;
}

class ChecksumCheck final : public ContentCheck {
 public:
  ChecksumCheck(Archive& archive, size_t index, JobLink& job)
      : reader_(archive.open_packed(index, job.max_key_rounds)),
        hasher_(reader_.ok() ? (*reader_)->digest_kind() : DigestKind::kNone),
        job_(job) {}

  Status update(Bytes bytes) override {
    hasher_.update(bytes, nullptr);
    return job_.interruption();
  }
  bool matches() override { return reader_.ok() && (*reader_)->verify(hasher_.finish()).ok(); }

 private:
  Result<std::unique_ptr<PackedReader>> reader_;
  Hasher hasher_;
  JobLink& job_;
};

}  // namespace

gunrar_job* Job::make_handle() {
  const std::lock_guard lock(mutex_);
  handle_reference_ = shared_from_this();
  return this;
}

void Job::release_handle() {
  std::shared_ptr<Job> last_perhaps;
  const std::lock_guard lock(mutex_);
  last_perhaps = std::move(handle_reference_);
}

void Job::cancel() {
  interrupt(Status(GUNRAR_CANCELLED));
}

// Backends drop their streams when they next look, and finish() ends those that none got to.
void Job::interrupt(const Status& cause) {
  const std::lock_guard lock(mutex_);
  if (interrupted_) {
    return;
  }
  interruption_ = cause;
  interrupted_.store(true, std::memory_order_release);
  if (callback_ != nullptr) {
    callback_->cancel();
  }
}

Status Job::interruption() const {
  return interrupted_.load(std::memory_order_acquire) ? interruption_ : Status();
}

Status Job::charge_unannounced(uint64_t bytes) {
  bytes_total_ += bytes;
  Status charged = limits_.charge(bytes);
  if (!charged.ok()) {
    interrupt(charged);
  }
  return charged;
}

void Job::member_finished(Member& member, Status outcome) noexcept {
  Slot& slot = slots_[member.slot()];
  slot.size = member.delivered_bytes();
  slot.outcome = std::move(outcome);
  slot.ready = true;
  // Both this and the thread taking turns store before they load, so one sees the other.
  if (!taking_turns_ && turn_ == member.slot()) {
    take_turns();
  }
}

// At most one thread takes turns at a time, and none waits for that: it leaves its slot to the
// other.
void Job::take_turns() {
  const auto due = [this] {
    const size_t turn = turn_;
    return turn < slots_.size() && slots_[turn].ready;
  };
  while (due() && !taking_turns_.exchange(true)) {
    while (due()) {
      take_turn(turn_);
    }
    taking_turns_ = false;
  }
}

void Job::take_turn(size_t position) noexcept {
  Slot& slot = slots_[position];
  if (slot.chore == Slot::Chore::kCopyStored) {
    decode_into(slot.entry_index, position);
  } else if (slot.chore == Slot::Chore::kResolveReference) {
    slot.outcome.update(guarded([&] { return resolve_reference(position); }));
  } else if (slot.outcome.ok() && !interruption().ok() &&
             !archive_->entry(slot.entry_index).has_data) {
    slot.outcome = interruption();
  }
  if (slot.admitted) {
    slot.outcome.update(guarded([&] { return destination_->commit(position, slot.outcome); }));
  }
  if (slot.offered) {
    slot.path = destination_->final_path(position);
  }
  if (is_failure(slot.outcome)) {
    ++members_failed_;
    first_failure_.update(slot.outcome);
  }
  turn_.store(position + 1, std::memory_order_release);
  if (options_.on_member != nullptr) {
    const gunrar_result result = describe_result(position);
    options_.on_member(options_.user, &result);
  }
  if (callback_ != nullptr) {
    callback_->give_turn(position + 1);
  }
}

void Job::decode_into(size_t entry_index, size_t position) {
  Member member(*this, entry_index, archive_->entry(entry_index), position);
  run_on_cpu(Stream::of(member));
}

Status Job::resolve_reference(size_t position) {
  GUNRAR_TRY(interruption());
  Slot& slot = slots_[position];
  size_t source_position = 0;
  for (size_t past = position; source_position < past;) {
    const size_t middle = (source_position + past) / 2;
    if (slots_[middle].entry_index < slot.source_index) {
      source_position = middle + 1;
    } else {
      past = middle;
    }
  }
  const Slot& source_slot = slots_[source_position];
  if (source_position != position && source_slot.entry_index == slot.source_index &&
      source_slot.outcome.ok()) {
    ChecksumCheck check(*archive_, slot.source_index, *this);
    const bool is_link = archive_->entry(slot.entry_index).type == GUNRAR_ENTRY_HARD_LINK;
    const Result<bool> duplicated =
        destination_->wants_bytes()
            ? destination_->duplicate(position, {source_position, is_link, check})
            : true;
    GUNRAR_TRY(duplicated);
    if (*duplicated) {
      slot.size = source_slot.size;
      return {};
    }
  }

  const Entry& source = archive_->entry(slot.source_index);
  GUNRAR_TRY(source.fault);
  bytes_total_ += source.size;
  if (!is_compressed(source) || !source.has(GUNRAR_ENTRY_SOLID)) {
    GUNRAR_TRY(limits_.check_dictionary(is_compressed(source) ? source.dictionary_size : 0));
    decode_into(slot.source_index, position);
    return {};
  }
  const Result<uint64_t> size =
      references_->replay_solid(slot.source_index, position, context_.decoders());
  slot.size = *size;
  Status outcome = size.status();
  outcome.update(destination_->close(position, outcome));
  return outcome;
}

void Job::streams_finished(size_t count) noexcept {
  if (holders_.fetch_sub(count) == count) {
    finish();
  }
}

void Job::finish() noexcept {
  const Status interrupted = interruption();
  if (!interrupted.ok()) {
    for (const Stream& stream : streams_) {
      stream.interrupt(interrupted);
    }
  }
  take_turns();
  Status outcome = first_failure_;
  if (on_demand_) {
    outcome.update(interrupted);  // members that were never reached have no result to say so
  }
  outcome.update(archive_->damage());
  outcome.update(guarded([this] { return destination_->finish(); }));

  references_.reset();
  device_memory_.reset();
  {
    const std::lock_guard lock(mutex_);
    end_ns_ = now_ns();
  }

  const std::shared_ptr<Job> self = context_.retire(*this);
  if (options_.on_done != nullptr) {
    options_.on_done(options_.user, this, outcome.code());
  }
  {
    const std::lock_guard lock(mutex_);
    outcome_ = std::move(outcome);
    finished_ = true;
  }
  finished_changed_.notify_all();

  // Only the results outlive the work, and nobody need wait for the rest to be freed.
  plan_.clear();
  streams_ = std::pmr::vector<Stream>(large_blocks());
  cpu_streams_ = std::vector<Stream*>();
  gpu_streams_ = std::vector<Stream*>();
}

Status Job::wait(uint64_t timeout_ms) {
  // Longer than this would overflow the clock's nanoseconds.
  constexpr uint64_t kForeverMs = uint64_t{1} << 40;
  std::unique_lock lock(mutex_);
  const auto finished = [this] { return finished_; };
  if (timeout_ms >= kForeverMs) {
    finished_changed_.wait(lock, finished);
  } else if (!finished_changed_.wait_for(lock, std::chrono::milliseconds(timeout_ms), finished)) {
    return Status(GUNRAR_PENDING);
  }
  return outcome_;
}

gunrar_job_stats Job::stats() const {
  const std::lock_guard lock(mutex_);
  gunrar_job_stats stats = GUNRAR_INIT(gunrar_job_stats);
  stats.members_total = slots_.size();
  stats.members_done = turn_;
  stats.members_failed = members_failed_;
  stats.gpu_bytes = counters.gpu_bytes;
  stats.cpu_bytes = counters.cpu_bytes;
  stats.stored_bytes = counters.stored_bytes;
  stats.bytes_done = stats.gpu_bytes + stats.cpu_bytes + stats.stored_bytes;
  stats.bytes_total = std::max<uint64_t>(bytes_total_, stats.bytes_done);
  stats.fallback = fallback_.error();
  stats.elapsed_ns = (end_ns_ != 0 ? end_ns_ : now_ns()) - start_ns_;
  stats.read_ns = counters.read_ns;
  stats.decode_ns = counters.decode_ns;
  stats.resolve_ns = counters.resolve_ns;
  stats.filter_ns = counters.filter_ns;
  stats.checksum_ns = counters.checksum_ns;
  stats.deliver_ns = counters.deliver_ns;
  return stats;
}

Result<gunrar_result> Job::result(uint64_t position) const {
  const std::lock_guard lock(mutex_);
  if (position >= slots_.size() && (!on_demand_ || end_ns_ != 0)) {
    return Status(GUNRAR_INVALID_ARGUMENT, "the position is past the last selected member");
  }
  if (position >= turn_) {
    return Status(GUNRAR_PENDING);
  }
  return describe_result(position);
}

gunrar_result Job::describe_result(size_t position) const {
  const Slot& slot = slots_[position];
  gunrar_result result = GUNRAR_INIT(gunrar_result);
  result.index = slot.entry_index;
  result.status = slot.outcome.code();
  result.error = slot.outcome.error();
  result.size = slot.size;
  result.path = slot.path;
  return result;
}

}  // namespace gunrar
