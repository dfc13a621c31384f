#include "codec/legacy/member_output.hpp"

#include <algorithm>
#include <utility>

namespace gunrar::legacy {

void MemberOutput::begin(MemberIo& io, uint64_t size) {
  io_ = &io;
  start_ = window_.position();
  written_ = start_;
  end_ = saturating_add(start_, size);
  filters_.clear();
  write_failure_ = {};
}

Status MemberOutput::add_filter(const FilterCall& call) {
  if (call.length == 0) {
    return {};
  }
  if (filters_.size() == kMaxWaitingFilters) {
    GUNRAR_TRY(flush());
    if (filters_.size() == kMaxWaitingFilters) {
      return {GUNRAR_LIMIT_EXCEEDED, "more than 8192 filters wait for their data"};
    }
  }
  const uint64_t begin = window_.position() + call.offset;
  const uint64_t end = begin + call.length;
  if (filters_.empty() || begin >= filters_.back().end) {
    filters_on_last_block_ = 0;
  } else if (begin != filters_.back().begin || end != filters_.back().end) {
    return {GUNRAR_CORRUPT, "filtered blocks overlap or are out of order"};
  }
  if (++filters_on_last_block_ > kMaxFiltersPerBlock) {
    return {GUNRAR_LIMIT_EXCEEDED, "one block has more than 8 filters"};
  }
  filters_.push_back({call.filter, begin, end});
  return {};
}

Status MemberOutput::flush() {
  GUNRAR_TRY(write_failure_);
  const uint64_t ready = std::min(window_.position(), end_);
  while (!filters_.empty() && filters_.front().begin < ready) {
    GUNRAR_TRY(write_plain(filters_.front().begin));
    if (filters_.front().end > window_.position()) {
      return {};
    }
    GUNRAR_TRY(write_filtered_block());
  }
  return write_plain(ready);
}

Status MemberOutput::write(Bytes bytes) {
  if (!bytes.empty()) {
    write_failure_ = io_->write(bytes);
    written_ += bytes.size();
  }
  return write_failure_;
}

Status MemberOutput::write_plain(uint64_t end) {
  for (const Bytes piece : window_.pieces(written_, end)) {
    GUNRAR_TRY(write(piece));
  }
  return {};
}

Status MemberOutput::write_filtered_block() {
  if (scratch_ == nullptr) {
    scratch_ = std::make_unique_for_overwrite<uint8_t[]>(2 * kMaxFilterBytes);
  }
  const uint64_t begin = filters_.front().begin;
  const uint64_t end = filters_.front().end;
  MutableBytes block(scratch_.get(), end - begin);
  MutableBytes spare(&scratch_[kMaxFilterBytes], end - begin);
  auto next = block.begin();
  for (const Bytes piece : window_.pieces(begin, end)) {
    next = std::copy(piece.begin(), piece.end(), next);
  }
  for (; !filters_.empty() && filters_.front().begin == begin; filters_.pop_front()) {
    const auto member_offset = static_cast<uint32_t>(begin - start_);
    if (undo_filter(filters_.front().filter, member_offset, block, spare).data() == spare.data()) {
      std::swap(block, spare);
    }
  }
  return write(block.first(std::min(end, end_) - begin));
}

}  // namespace gunrar::legacy
