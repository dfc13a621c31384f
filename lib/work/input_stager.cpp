#include "work/input_stager.hpp"

#include <algorithm>
#include <utility>

#include "codec/codec.hpp"

namespace gunrar {
namespace {

constexpr uint64_t kReadBytes = kMiB;
// Of sequential input, a read gives only what has arrived, which from a pipe is 64 KiB.
constexpr uint64_t kArrivingBytes = 128 * kKiB;
// Counted for each buffer, so that a flood of empty members is bounded too.
constexpr uint64_t kBufferOverhead = 128;
// The GPU takes whole blocks, so the largest must fit, beside a buffer that is partly used up.
constexpr uint64_t kCapacity = largest_of_any_codec(&CodecTraits::max_block_bytes) + 2 * kReadBytes;
constexpr uint64_t kStepNs = kMillisecond / 4;

}  // namespace

InputStager::InputStager(JobLink& job, StreamQueue& streams, size_t first_stream, Mode mode,
                         MemoryBudget& budget, std::function<void(const Status&)> on_progress)
    : Actor(*job.workers),
      job_(job),
      streams_(streams),
      mode_(mode),
      budget_(budget),
      on_progress_(std::move(on_progress)),
      stream_index_(first_stream) {}

InputStager::Available InputStager::available(const Member& member) const {
  if (!copies_bytes()) {
    const bool has_key =
        !member.entry().has(GUNRAR_ENTRY_ENCRYPTED) || member.entry_index() < keyed_entry_count_;
    return has_key ? Available{member.entry().packed_size, true} : Available();
  }
  const std::lock_guard lock(mutex_);
  const Buffer* last = find(member.entry_index(), UINT64_MAX);
  return last == nullptr ? Available()
                         : Available{last->offset + last->bytes.size(), last->bytes.empty()};
}

// The member's last buffer that starts at or before `offset`.
const InputStager::Buffer* InputStager::find(size_t entry_index, uint64_t offset) const {
  const auto after = std::ranges::partition_point(buffers_, [&](const Buffer& buffer) {
    return std::pair(buffer.entry_index, buffer.offset) <= std::pair(entry_index, offset);
  });
  return after != buffers_.begin() && after[-1].entry_index == entry_index ? &after[-1] : nullptr;
}

Result<size_t> InputStager::read(const Member& member, uint64_t offset, MutableBytes into) const {
  std::unique_lock lock(mutex_);
  const Buffer& buffer = *find(member.entry_index(), offset);
  // Adding to a deque leaves its elements where they are.
  lock.unlock();
  GUNRAR_TRY(buffer.fault);
  const Bytes rest = Bytes(buffer.bytes).subspan(offset - buffer.offset);
  const size_t count = std::min(rest.size(), into.size());
  std::copy_n(rest.begin(), count, into.begin());
  return count;
}

void InputStager::discard_before(size_t entry_index, uint64_t offset) {
  const auto is_spent = [&](const Buffer& buffer) {
    return buffer.entry_index != entry_index
               ? buffer.entry_index < entry_index
               : !buffer.bytes.empty() && buffer.offset + buffer.bytes.size() <= offset;
  };
  std::unique_lock lock(mutex_);
  const uint64_t held_before = held_bytes_;
  for (; !buffers_.empty() && is_spent(buffers_.front()); buffers_.pop_front()) {
    held_bytes_ -= buffers_.front().bytes.size() + kBufferOverhead;
  }
  if (held_bytes_ != held_before) {
    lock.unlock();
    wake();
  }
}

void InputStager::finish_later(Member& member) {
  {
    const std::lock_guard lock(mutex_);
    to_finish_.push_back(&member);
  }
  wake();
}

void InputStager::close() noexcept {
  is_closed_ = true;
  wake();
}

Step InputStager::step() noexcept {
  const bool is_closed = is_closed_;
  InputGate* const gate = job_.input_gate;
  Step step = Step::kWait;
  if (gate == nullptr || gate->try_enter()) {
    finish_members();
    step = is_closed ? Step::kWait : stage_for_a_while();
    if (gate != nullptr) {
      gate->leave();
    }
  } else if (job_.interruption().ok()) {
    return Step::kWait;  // an interrupted job ends the members in `to_finish_` by itself
  }
  if (!is_closed) {
    return step;
  }
  budget_.leave_line(waiter_);
  buffers_.clear();
  reservation_ = {};
  has_ended_ = true;
  job_.backend_finished();
  return Step::kDone;
}

// Sequential input may stall in the next read, so what has arrived is announced before it.
Step InputStager::stage_for_a_while() noexcept {
  if (has_failed_ || !job_.interruption().ok()) {
    return Step::kWait;
  }
  Step step = Step::kMore;
  const Status staged = guarded([&] {
    const uint64_t end_ns = now_ns() + kStepNs;
    do {
      step = stage_some();
    } while (step == Step::kMore && !job_.is_interactive && now_ns() < end_ns);
    return Status();
  });
  has_failed_ = !staged.ok();
  on_progress_(staged);
  return step;
}

void InputStager::finish_members() noexcept {
  std::vector<Member*> members;
  {
    const std::lock_guard lock(mutex_);
    members.swap(to_finish_);
  }
  for (Member* member : members) {
    member->finish();
  }
}

// Null if the planner has published no more.
Member* InputStager::current_member() {
  for (; stream_index_ < streams_.length().streams; ++stream_index_, member_index_ = 0) {
    const Stream& stream = streams_[stream_index_];
    const auto [count, is_final] = stream.length();
    if (member_index_ < count) {
      return &stream[member_index_];
    }
    if (!is_final) {
      break;
    }
  }
  return nullptr;
}

Step InputStager::stage_some() {
  Member* member = current_member();
  if (member == nullptr || is_stopped_) {
    return Step::kWait;
  }
  if (copies_bytes()) {
    return copy_some(*member);
  }
  if (member->entry().has(GUNRAR_ENTRY_ENCRYPTED)) {
    // Opening derives the key. A failure is ignored: it recurs without delay in Member::open().
    static_cast<void>(job_.archive->open_packed(member->entry_index(), job_.max_key_rounds, job_,
                                                job_.workers, job_.budget));
  }
  keyed_entry_count_ = member->entry_index() + 1;
  ++member_index_;
  return Step::kMore;
}

Step InputStager::copy_some(Member& member) {
  if (reservation_.bytes() == 0) {
    const bool is_all_known = job_.archive->unread() == Archive::Unread::kNothing;
    const uint64_t most = is_all_known ? job_.archive->stored_bytes() : UINT64_MAX;
    if (!budget_.try_reserve(reservation_, std::min(most, kCapacity + kReadBytes), &waiter_)) {
      job_.interrupt_if_failed(waiter_.take_refusal());
      return Step::kWait;
    }
  }
  if (const std::lock_guard lock(mutex_); held_bytes_ >= kCapacity) {
    return Step::kWait;
  }
  reservation_.note_use(job_.dependent_queue());
  // The GPU stops at a member's last block, and may have finished one that has more bytes.
  size_t count = 0;
  Buffer buffer{member.entry_index(), offset_, {}, {}};
  if (!member.is_finished()) {
    const StageTimer timer(job_.counters->read_ns);
    const Entry& entry = member.entry();
    const uint64_t left = entry.has(GUNRAR_ENTRY_SPLIT_AFTER)
                              ? UINT64_MAX
                              : entry.packed_size - std::min(entry.packed_size, offset_);
    if (offset_ == 0) {
      member.open();
    }
    // If the rest is in a missing volume, only a read past the end says so.
    buffer.bytes.resize(
        std::clamp<uint64_t>(left, 1, job_.is_interactive ? kArrivingBytes : kReadBytes));
    const Result<size_t> read = member.try_read(offset_, buffer.bytes);
    buffer.fault = read.status();
    count = read.ok() ? *read : 0;
  }
  buffer.bytes.resize(count);
  buffer.bytes.shrink_to_fit();
  push(std::move(buffer));
  offset_ = count == 0 ? 0 : offset_ + count;
  member_index_ += count == 0 ? 1 : 0;
  return Step::kMore;
}

void InputStager::push(Buffer buffer) {
  const std::lock_guard lock(mutex_);
  held_bytes_ += buffer.bytes.size() + kBufferOverhead;
  buffers_.push_back(std::move(buffer));
}

}  // namespace gunrar
