#include "cpu/stored/stored_ranges.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gunrar::cpu {
namespace {

// Bytes are decrypted, checksummed and passed on in pieces that stay in a core's cache. This is
// below the size from which malloc asks the kernel, so a thread gets the same memory each time.
constexpr size_t kPieceBytes = 120 * kKiB;
// So many ranges for each thread are under way that none runs dry while the lane is busy with one.
constexpr size_t kRangesPerThread = 3;
// One thread writes ordered bytes, and a few readers keep up with it. The buffers are beside the
// memory budget, and so are few.
constexpr size_t kOrderedRangeBytes = 512 * kKiB;
constexpr size_t kOrderedDepth = 4;
// Linux can take a write of this size into one huge page, which is a fifth faster.
constexpr size_t kLargeRangeBytes = 2 * kMiB;

}  // namespace

// The caller's read_at takes one call at a time, and is read ahead only while calls come in order.
bool StoredRanges::suits(const Member& member) {
  const JobLink& job = member.job();
  return member.can_seek() && member.room() != 0 && member.room() <= member.entry().packed_size &&
         !job.is_interactive && !job.archive->may_wait_for_caller();
}

void StoredRanges::start(Member& member) {
  const JobLink& job = member.job();
  const std::optional<Placement> placement = job.destination->placement(member.slot());
  member_ = &member;
  is_ordered_ = member.needs_bytes(placement.has_value());
  placement_ = is_ordered_ ? Placement() : placement.value_or(Placement());
  range_bytes_ = is_ordered_                ? ordered_range_bytes()
                 : member.aes_key().empty() ? DeviceMemory::kUploadBytes
                                            : DeviceMemory::kDecryptBytes;
  range_count_ = divide_up(member.room(), range_bytes_);
  const size_t threads = job.workers->threads();
  depth_ = std::min<uint64_t>(range_count_, threads == 1  ? 1
                                            : is_ordered_ ? kOrderedDepth
                                                          : kRangesPerThread * threads);
  ranges_.resize(std::max(ranges_.size(), depth_));
  started_count_ = finished_count_ = 0;
}

// Large ones are for a long member that nobody takes piece by piece, and only if every thread could
// have such buffers for a small part of the budget.
size_t StoredRanges::ordered_range_bytes() const {
  constexpr uint64_t kPlentyBytes = 8 * kOrderedDepth * kLargeRangeBytes;
  const JobLink& job = member_->job();
  return member_->room() >= kPlentyBytes &&
                 job.destination->room_for(member_->slot()) == Destination::kEndlessRoom &&
                 budget_.limit() / job.workers->threads() >= kPlentyBytes
             ? kLargeRangeBytes
             : kOrderedRangeBytes;
}

void StoredRanges::start_ranges() {
  for (; started_count_ < std::min(range_count_, finished_count_ + depth_); ++started_count_) {
    Range& range = at(started_count_);
    range.offset = started_count_ * range_bytes_;
    range.size = std::min<uint64_t>(range_bytes_, member_->room() - range.offset);
    if (is_ordered_ && member_->view().empty()) {
      range.buffer.reserve(range_bytes_);
    }
    if (depth_ == 1) {
      copy(range);
    } else {
      range.task = member_->job().workers->start([this, &range] { copy(range); });
    }
  }
}

bool StoredRanges::step() {
  start_ranges();
  Range& range = at(finished_count_);
  // While another thread has that range, this one takes a later one rather than sleep.
  for (uint64_t number = finished_count_; number < started_count_ && !range.task.done(); ++number) {
    at(number).task.try_run();
  }
  range.task.wait();
  await_device(range);
  Member& member = *member_;
  if (is_ordered_) {
    const Bytes view = member.view();
    member.show({view.empty() ? range.buffer.data() : &view[range.offset], range.read_count},
                false);
  }
  member.account(range.read_count, range.crc32);
  member.job().counters->stored_bytes += range.read_count;
  member.fail_input(range.input_fault);
  member.fail_output(range.output_fault);
  return ++finished_count_ != range_count_ && range.read_count == range.size &&
         !member.output_failed();
}

void StoredRanges::stop() noexcept {
  for (size_t index = 0; index < depth_; ++index) {
    Range& range = ranges_[index];
    range.task.abandon();
    if (range.pending_crc32.valid()) {
      std::exchange(range.pending_crc32, {}).wait();
    }
  }
  depth_ = 0;
}

// The checksum is never taken from the caller's buffer, which may be slow to read or be written by
// another member too.
void StoredRanges::copy(Range& range) const {
  range.read_count = 0;
  range.crc32 = 0;
  range.input_fault = range.output_fault = {};
  if (placement_.on_device) {
    if (try_decrypt_on_device(range)) {
      return;
    }
    range.output_fault = member_->job().destination->device_memory()->upload(
        placement_.address + range.offset, range.size, [&](MutableBytes pinned) {
          if (member_->view().empty()) {
            read(range, pinned, nullptr);
          } else {
            read_and_copy(range, pinned.data());
          }
          return range.read_count;
        });
  } else if (is_ordered_ && member_->view().empty()) {
    read(range, {range.buffer.data(), range.size}, nullptr);
  } else {
    read_and_copy(range,
                  placement_.address != nullptr ? placement_.address + range.offset : nullptr);
  }
}

// Decrypting takes a core as long as all the rest does. The GPU is given whole ranges only, so the
// member's end and any range with a fault are left to the CPU.
bool StoredRanges::try_decrypt_on_device(Range& range) const {
  DeviceMemory& device = *member_->job().destination->device_memory();
  const Bytes key = member_->aes_key();
  if (key.empty() || range.size != DeviceMemory::kDecryptBytes || !device.can_decrypt()) {
    return false;
  }
  const Result<DeviceMemory::PendingCrc32> crc32 =
      device.upload_encrypted(placement_.address + range.offset, key, [&](MutableBytes pinned) {
        const StageTimer timer(member_->job().counters->read_ns);
        return member_->read_encrypted(range.offset, pinned);
      });
  if (!crc32.ok()) {
    range.output_fault = crc32.status();
    return true;
  }
  range.pending_crc32 = *crc32;
  return crc32->valid();
}

void StoredRanges::await_device(Range& range) {
  if (!range.pending_crc32.valid()) {
    return;
  }
  const Blocking blocking;
  const Result<uint32_t> crc32 = std::exchange(range.pending_crc32, {}).get();
  range.output_fault = crc32.status();
  range.read_count = crc32.ok() ? range.size : 0;
  range.crc32 = crc32.ok() ? *crc32 : 0;
}

void StoredRanges::read_and_copy(Range& range, uint8_t* copy_to) const {
  if (!member_->view().empty()) {
    return read(range, {}, copy_to);
  }
  const size_t size = std::min(kPieceBytes, range.size);
  read(range, {std::make_unique_for_overwrite<uint8_t[]>(size).get(), size}, copy_to);
}

// If `space` is smaller than the range, every piece goes to its start. Bytes that lie in the
// caller's memory need none.
void StoredRanges::read(Range& range, MutableBytes space, uint8_t* copy_to) const {
  const Bytes view = member_->view();
  const bool has_crc32 = member_->digest_kind() == DigestKind::kCrc32;
  const uint64_t start_ns = now_ns();
  uint64_t checksum_ns = 0;
  for (size_t& done = range.read_count; done < range.size;) {
    const size_t wanted = std::min(kPieceBytes, range.size - done);
    Bytes piece;
    if (view.empty()) {
      const MutableBytes into = space.subspan(space.size() < range.size ? 0 : done, wanted);
      const Result<size_t> count = member_->try_read(range.offset + done, into);
      if (!count.ok() || *count == 0) {
        range.input_fault = count.status();
        break;
      }
      piece = into.first(*count);
    } else {
      piece = view.subspan(range.offset + done, wanted);
    }
    if (has_crc32) {
      const uint64_t before_ns = now_ns();
      range.crc32 = update_crc32(range.crc32, piece);
      checksum_ns += now_ns() - before_ns;
    }
    if (copy_to != nullptr) {
      std::memcpy(copy_to + done, piece.data(), piece.size());
    }
    done += piece.size();
  }
  JobCounters& counters = *member_->job().counters;
  counters.checksum_ns += checksum_ns;
  counters.read_ns += now_ns() - start_ns - checksum_ns;
}

}  // namespace gunrar::cpu
