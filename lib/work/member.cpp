#include "work/member.hpp"

#include <zlib.h>

#include <algorithm>
#include <utility>

#include "base/assert.hpp"
#include "work/stream.hpp"

namespace gunrar {

Status invalid_data() {
  return {GUNRAR_CORRUPT, "the compressed data is invalid"};
}

Status data_is_short() {
  return {GUNRAR_CORRUPT, "the data is shorter than its header says"};
}

Status refers_to_nothing() {
  return {GUNRAR_CORRUPT, "it refers to a file that is not in the archive"};
}

bool is_fault_of_data(const Status& failure) {
  switch (failure.code()) {
    case GUNRAR_TRUNCATED:
    case GUNRAR_CORRUPT:
    case GUNRAR_CHECKSUM:
    case GUNRAR_PASSWORD_NEEDED:
    case GUNRAR_WRONG_PASSWORD:
    case GUNRAR_MISSING_VOLUME:
      return true;
    default:
      return false;
  }
}

const Member::Progress& Member::no_progress() {
  static const Progress none;
  return none;
}

void Member::fail_input(const Status& cause) {
  progress().input_fault.update(cause);
  if (!cause.ok() && !is_fault_of_data(cause)) {
    stream_->note_gap(entry_index_, cause);
  }
}

// What a codec calls unsupported is in the packed bytes, and is as likely to be damage.
void Member::note_early_end(const Status& cause) {
  progress().early_end = cause;
  if (!cause.ok() && !is_fault_of_data(cause) && cause.code() != GUNRAR_UNSUPPORTED) {
    stream_->note_gap(entry_index_, cause);
  }
}

void Member::open() {
  Progress& own = progress();
  if (own.reader || !own.input_fault.ok()) {
    return;
  }
  auto reader = job_->archive->open_packed(entry_index_, job_->max_key_rounds, *job_, job_->workers,
                                           job_->budget);
  if (!reader.ok()) {
    return fail_input(reader.status());
  }
  // After a rewind, the hasher goes on from where it was.
  if (wanted() && !finished_ && !own.was_opened) {
    const DigestKind kind = (*reader)->digest_kind();
    if (kind != DigestKind::kCrc32 && kind != DigestKind::kNone) {
      own.hasher = std::make_unique<Hasher>(kind);
    }
    own.digest_kind = kind;
    own.was_opened = true;
  }
  own.reader = std::move(*reader);
}

size_t Member::read(uint64_t offset, MutableBytes into) {
  const Result<size_t> count = try_read(offset, into);
  if (!count.ok()) {
    fail_input(count.status());
    return 0;
  }
  return *count;
}

void Member::fail_split() {
  Progress& own = progress();
  if (own.input_fault.ok()) {
    own.input_fault = Status(GUNRAR_CORRUPT, "a compressed block has a bad header or is cut short");
  }
}

void Member::fail_decoding() {
  Progress& own = progress();
  if (own.decoding_fault.ok()) {
    own.decoding_fault = invalid_data();
  }
}

bool Member::needs_bytes(bool placed) const {
  return wanted() &&
         (progress().hasher != nullptr || (!placed && job_->destination->wants_bytes()));
}

// After a rewind, some bytes are only replayed, and the buffer of a finished member is the caller's
// again.
bool Member::can_prepare() const {
  return progress().digest_kind == DigestKind::kCrc32 && resumes_at_ == 0;
}

Member::Prepared Member::prepare(uint64_t position, Bytes bytes) const {
  GUNRAR_ASSERT(position + bytes.size() <= room());
  Prepared prepared{};
  {
    const StageTimer timer(job_->counters->checksum_ns);
    prepared.crc32 = update_crc32(0, bytes);
  }
  Destination& destination = *job_->destination;
  const Placement placement = destination.device_memory() == nullptr
                                  ? destination.place(slot_, position, bytes.size())
                                  : Placement();
  prepared.is_placed = placement.address != nullptr;
  if (prepared.is_placed) {
    const StageTimer timer(job_->counters->deliver_ns);
    std::ranges::copy(bytes, placement.address);
  }
  return prepared;
}

void Member::deliver(Bytes bytes, std::optional<Prepared> prepared) {
  Progress& own = progress();
  const uint64_t start = own.replayed;
  own.replayed += bytes.size();
  if (finished_) {
    return;
  }
  const auto after = [&](uint64_t done) {
    return bytes.subspan(std::min<uint64_t>(bytes.size(), done - std::min(done, start)));
  };
  const Bytes unaccounted = after(own.accounted);
  if (prepared) {
    GUNRAR_ASSERT(start == own.accounted);
    show(after(own.shown), prepared->is_placed);
    account(bytes.size(), prepared->crc32);
  } else {
    if (own.digest_kind == DigestKind::kCrc32) {
      const StageTimer timer(job_->counters->checksum_ns);
      own.crc32 = update_crc32(own.crc32, unaccounted);
    }
    show(after(own.shown), false);
    count(unaccounted.size());
  }
  job_->counters->cpu_bytes.fetch_add(unaccounted.size(), std::memory_order_relaxed);
}

void Member::show(Bytes bytes, bool placed) {
  Progress& own = progress();
  charge_until(own.shown + bytes.size());
  if (wanted() && !bytes.empty()) {
    if (needs_bytes(true)) {
      const StageTimer timer(job_->counters->checksum_ns);
      own.hasher->update(bytes, job_->workers);
    }
    if (!placed && own.output_fault.ok() && job_->destination->wants_bytes()) {
      write(bytes);
    }
  }
  own.shown += bytes.size();
}

void Member::write(Bytes bytes) {
  Progress& own = progress();
  const StageTimer timer(job_->counters->deliver_ns);
  own.output_fault = guarded([&] { return job_->destination->write(slot_, own.shown, bytes); });
}

void Member::account(uint64_t size, uint32_t crc32) {
  Progress& own = progress();
  own.crc32 = own.accounted == own.frame_start
                  ? crc32
                  : crc32_combine(own.crc32, crc32, static_cast<z_off_t>(size));
  count(size);
}

void Member::end_frame(const FrameCheck& check) {
  Progress& own = progress();
  if (++own.replayed_frames <= own.checked_frames || finished_) {
    return;
  }
  ++own.checked_frames;
  const auto size =
      static_cast<uint32_t>(own.accounted - std::exchange(own.frame_start, own.accounted));
  if (std::exchange(own.crc32, 0) != check.crc32 || size != check.size) {
    own.has_bad_frame = true;
  }
}

void Member::take_digest(const Digest& digest) {
  Progress& own = progress();
  if (own.digest_kind == DigestKind::kBlake2sp && own.hasher != nullptr) {
    own.hasher->settle(digest);
  }
}

void Member::count(uint64_t size) {
  Progress& own = progress();
  own.accounted += size;
  own.shown = std::max(own.shown, own.accounted);
  charge_until(own.accounted);
}

// A size that the header gives was charged when the job was planned.
void Member::charge_until(uint64_t end) {
  Progress& own = progress();
  if (end <= own.charged) {
    return;
  }
  const uint64_t bytes = end - own.charged;
  own.charged = end;
  if (has(GUNRAR_ENTRY_SIZE_UNKNOWN)) {
    own.output_fault.update(job_->charge_unannounced(bytes));
  }
  own.output_fault.update(job_->charge_expansion(bytes));
}

Status Member::verify() {
  Progress& own = progress();
  Status damage = own.input_fault;
  if (own.accounted != room()) {
    damage.update(own.early_end);
  }
  damage.update(own.decoding_fault);
  if (damage.ok()) {
    GUNRAR_TRY(own.output_fault);
    if (!has(GUNRAR_ENTRY_SIZE_UNKNOWN) && own.accounted != room()) {
      damage = data_is_short();
    } else if (own.has_bad_frame) {
      damage = Status(GUNRAR_CHECKSUM);
    } else {
      damage = own.reader->verify(own.hasher != nullptr ? own.hasher->finish() : Digest{own.crc32});
    }
  }
  const bool explicable = damage.code() == GUNRAR_CORRUPT || damage.code() == GUNRAR_CHECKSUM;
  // After a gap, only a checksum that matches says anything about the archive.
  if (explicable || (damage.ok() && own.digest_kind == DigestKind::kNone)) {
    GUNRAR_TRY(stream_->gap_before(entry_index_ + (explicable ? 1 : 0)));
  }
  return explicable && own.reader ? own.reader->explain(damage) : damage;
}

void Member::finish(const Status& interruption) noexcept {
  Progress& own = progress();
  if (std::exchange(finished_, true)) {
    own.reader.reset();
    return;
  }
  Status outcome = interruption;
  if (wanted() && outcome.ok()) {
    outcome = guarded([this] { return verify(); });
  }
  // A callback that is stuck may give up because the job's time has run out.
  if (const Status cause = outcome.code() == GUNRAR_IO ? job_->interruption() : Status();
      cause.code() == GUNRAR_TIMED_OUT) {
    outcome = cause;
  }
  own.reader.reset();
  own.hasher.reset();
  if (wanted()) {
    outcome.update(guarded([&] { return job_->destination->close(slot_, outcome); }));
  }
  job_->member_finished(*this, std::move(outcome));
}

void Member::rewind() {
  Progress& own = progress();
  // The ciphers older than AES cannot go back, so the reader is opened again.
  own.reader.reset();
  own.replayed = 0;
  own.replayed_frames = 0;
  resumes_at_ = finished_ ? UINT64_MAX : own.accounted;
  own.input_fault = {};
  own.early_end = {};
  own.decoding_fault = {};
}

}  // namespace gunrar
