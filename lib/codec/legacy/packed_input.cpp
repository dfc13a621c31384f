#include "codec/legacy/packed_input.hpp"

#include <algorithm>
#include <cstring>

namespace gunrar::legacy {

PackedInput::PackedInput()
    : buffer_(std::make_unique_for_overwrite<uint8_t[]>(kCapacity + kPaddingBytes)) {}

void PackedInput::begin(MemberIo& io) {
  io_ = &io;
  filled_ = 0;
  bit_offset_ = 0;
  low_water_bit_ = 0;
  ended_ = false;
  read_failure_ = {};
}

void PackedInput::fetch() {
  if (ended_) {
    // Reading on past the end must not leave the padding, and overrun() has to stay true.
    bit_offset_ = std::min(bit_offset_, filled_ * 8 + 8);
    return;
  }
  const size_t spent = bit_offset_ / 8;
  std::memmove(buffer_.get(), &buffer_[spent], filled_ - spent);
  filled_ -= spent;
  bit_offset_ %= 8;
  while (filled_ <= kLookaheadBytes && !ended_) {
    const Result<size_t> outcome = io_->read({&buffer_[filled_], kCapacity - filled_});
    const size_t count = outcome.ok() ? *outcome : 0;
    read_failure_ = outcome.status();
    filled_ += count;
    ended_ = count == 0;
  }
  std::memset(&buffer_[filled_], 0, kPaddingBytes);
  low_water_bit_ = (std::max(filled_, kLookaheadBytes) - kLookaheadBytes) * 8;
}

}  // namespace gunrar::legacy
