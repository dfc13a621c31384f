// The CPU's reader of the big-endian bit stream. The GPU has its own, with the same contract:
//
// - start_symbol() comes before each symbol, which may then take up to kMaxSymbolBits.
// - After start_symbol(), fill() or top_up(), peek() holds the next 32 bits, and fewer than 32 may
//   be skipped or taken. top_up() may be used only while at most 56 bits are consumed after the
//   others.
// - No reader checks bounds: see kInputPadding.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "codec/lz/limits.hpp"

namespace gunrar::lz {

// Unaligned 64-bit refills without a branch.
class BitReader {
 public:
  GUNRAR_HD BitReader(const uint8_t* data, uint32_t bit_offset)
      : data_(data), next_(data + bit_offset / 8) {
    fill();
    skip(bit_offset % 8);
  }

  GUNRAR_HD void fill() {
    uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    buffer_ |= __builtin_bswap64(word) >> held_;
    next_ += (63 - held_) / 8;
    held_ |= 56;
  }
  GUNRAR_HD void start_symbol() { fill(); }
  GUNRAR_HD void top_up() {}
  GUNRAR_HD uint32_t peek() const { return static_cast<uint32_t>(buffer_ >> 32); }
  GUNRAR_HD void skip(uint32_t count) {
    buffer_ <<= count;
    held_ -= count;
  }
  GUNRAR_HD uint32_t take(uint32_t count) {
    const auto value = static_cast<uint32_t>((buffer_ >> 1) >> (63 - count));
    skip(count);
    return value;
  }
  GUNRAR_HD uint32_t bit_offset() const { return static_cast<uint32_t>(next_ - data_) * 8 - held_; }

  // The rest is the CPU's alone. After fill() it sees 64 bits, of which 56 may be consumed.
  GUNRAR_HD size_t peek_top(uint32_t count) const { return buffer_ >> (64 - count); }
  // Takes `count` bits, and returns the last `tail_count` of them.
  GUNRAR_HD uint32_t take_tail(uint32_t count, uint32_t tail_count) {
    const auto taken = static_cast<uint32_t>(std::rotl(buffer_, static_cast<int>(count)));
    skip(count);
    return taken & ((1U << tail_count) - 1);
  }
  // No bit from this byte on has been consumed.
  GUNRAR_HD const uint8_t* next_byte() const { return next_; }

 private:
  const uint8_t* data_;
  const uint8_t* next_;
  uint64_t buffer_ = 0;
  uint32_t held_ = 0;
};

}  // namespace gunrar::lz
