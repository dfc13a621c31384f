#include "work/stream.hpp"

#include <algorithm>

namespace gunrar {

size_t Stream::finished_count() const {
  const size_t count = length().members;
  size_t index = 0;
  while (index < count && (*this)[index].is_finished()) {
    ++index;
  }
  return index;
}

bool Stream::is_finished() const {
  const auto [count, is_final] = length();
  return is_final && finished_count() == count;
}

void Stream::rewind() {
  for (size_t index = 0, count = length().members; index < count; ++index) {
    (*this)[index].rewind();
  }
  first_gap_ = SIZE_MAX;
}

void Stream::note_gap(size_t entry_index, const Status& cause) {
  const std::lock_guard lock(gap_mutex_);
  if (entry_index < first_gap_) {
    first_gap_ = entry_index;
    gap_cause_ = cause;
  }
}

Status Stream::gap_before(size_t entry_index) const {
  if (entry_index <= first_gap_) {
    return {};
  }
  const std::lock_guard lock(gap_mutex_);
  return gap_cause_;
}

Stream::Sizes Stream::sizes() const {
  const uint64_t grown = grown_dictionary_;
  return grown != 0 ? Sizes{grown, UINT64_MAX, UINT64_MAX}
                    : Sizes{dictionary_size, packed_bytes, unpacked_bytes};
}

bool Stream::has_room_for(size_t index) const {
  if (index < sized_count_) {
    return true;
  }
  const Sizes room = sizes();
  return room.packed == UINT64_MAX && room.unpacked == UINT64_MAX &&
         dictionary_of(codec, (*this)[index].entry().dictionary_size) <= room.dictionary;
}

void Stream::grow_for(size_t index) {
  grown_dictionary_ =
      std::max(sizes().dictionary, dictionary_of(codec, (*this)[index].entry().dictionary_size));
}

void StreamQueue::publish(bool is_complete, bool keeps_sizes) {
  // Running out of memory may have left a stream without its first member.
  const bool ends_empty = streams_.size() != 0 && streams_.back().count_ == 0;
  if (is_complete) {
    seal_stream();
  }
  if (streams_.size() > published_ && !streams_.back().is_sealed_ && !keeps_sizes) {
    streams_.back().packed_bytes = UINT64_MAX;
    streams_.back().unpacked_bytes = UINT64_MAX;
  }
  published_.store(streams_.size() - (ends_empty ? 1 : 0), std::memory_order_release);
  is_complete_.store(is_complete, std::memory_order_release);
}

void StreamQueue::interrupt(const Status& cause) noexcept {
  for (size_t index = 0; index < members_.size(); ++index) {
    members_[index].finish(cause);
  }
}

}  // namespace gunrar
