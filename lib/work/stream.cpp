#include "work/stream.hpp"

#include <algorithm>

#include "base/assert.hpp"
#include "codec/rar29/format.hpp"
#include "codec/rar5/format.hpp"

namespace gunrar {

bool Stream::is_finished() const {
  const auto [count, is_final] = length();
  size_t index = 0;
  while (index < count && (*this)[index].is_finished()) {
    ++index;
  }
  return is_final && index == count;
}

void Stream::rewind() const {
  for (size_t index = 0, count = length().members; index < count; ++index) {
    (*this)[index].rewind();
  }
}

void StreamQueue::start_stream(Codec codec) {
  seal_stream();
  streams_.emplace_back(members_, codec);
}

void StreamQueue::add_member(JobLink& job, size_t entry_index, const Entry& entry,
                             Member::Place place) {
  Stream& stream = streams_.back();
  GUNRAR_ASSERT(!stream.is_sealed_);
  const Member& member = members_.emplace_back(job, entry_index, entry, place);
  member_flags_ |= entry.flags;
  if (streams_.size() > published_.load(std::memory_order_relaxed)) {
    stream.dictionary_size = std::max(stream.dictionary_size, entry.dictionary_size);
    if (is_rar5(stream.codec)) {
      stream.dictionary_size =
          std::clamp(stream.dictionary_size, rar5::kMinDictionary, lz::kMaxDictionary);
    } else if (stream.codec == Codec::kRar29) {
      stream.dictionary_size = rar29::kDictionaryBytes;
    }
    // Of a member that goes on in a volume not yet opened, only the first part's size is known.
    const bool is_whole =
        !entry.has(GUNRAR_ENTRY_SPLIT_AFTER) || !job.archive->opens_volumes_on_demand();
    stream.packed_bytes =
        saturating_add(stream.packed_bytes, is_whole ? entry.packed_size : UINT64_MAX);
    stream.unpacked_bytes = saturating_add(stream.unpacked_bytes, member.room());
  }
  stream.count_.store(members_.size() - stream.first_, std::memory_order_release);
}

void StreamQueue::seal_stream() {
  if (streams_.size() != 0) {
    streams_.back().is_sealed_.store(true, std::memory_order_release);
  }
}

void StreamQueue::publish(bool is_complete) {
  // Running out of memory may have left a stream without its first member.
  const bool ends_empty = streams_.size() != 0 && streams_.back().count_ == 0;
  if (is_complete) {
    seal_stream();
  }
  if (streams_.size() > published_ && !streams_.back().is_sealed_) {
    streams_.back().packed_bytes = UINT64_MAX;
    streams_.back().unpacked_bytes = UINT64_MAX;
  }
  published_.store(streams_.size() - (ends_empty ? 1 : 0), std::memory_order_release);
  is_complete_.store(is_complete, std::memory_order_release);
}

bool StreamQueue::contains(size_t entry_index) const {
  const size_t found = members_.partition_point(
      [&](const Member& member) { return member.entry_index() < entry_index; });
  return found < members_.size() && members_[found].entry_index() == entry_index;
}

void StreamQueue::interrupt(const Status& cause) noexcept {
  for (size_t index = 0; index < members_.size(); ++index) {
    members_[index].finish(cause);
  }
}

}  // namespace gunrar
