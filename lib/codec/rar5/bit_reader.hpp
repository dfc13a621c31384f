// Two readers of the same big-endian bit stream, each suited to its hardware.
//
// After fill() or top_up(), peek() holds the next 32 bits at least and up to 32 may be skipped.
// top_up() does nothing on the host, so it may be used only while at most 56 bits are consumed
// after the last fill(). Neither reader checks bounds: see kInputPadding.
#pragma once

#include <cstdint>
#include <cstring>

#include "codec/rar5/format.hpp"

namespace gunrar::rar5 {

// For the CPU: unaligned 64-bit refills without a branch.
class WideBitReader {
 public:
  GUNRAR_HD WideBitReader(const uint8_t* data, uint32_t bit_offset)
      : data_(data), next_(data + bit_offset / 8) {
    fill();
    skip(bit_offset % 8);
  }

  GUNRAR_HD void fill() {
    uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    buffer_ |= swap_bytes(word) >> held_;
    next_ += (63 - held_) / 8;
    held_ |= 56;
  }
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

 private:
  GUNRAR_HD static uint64_t swap_bytes(uint64_t word) {
#ifdef __CUDA_ARCH__
    return uint64_t{__byte_perm(static_cast<uint32_t>(word), 0, 0x0123)} << 32 |
           __byte_perm(static_cast<uint32_t>(word >> 32), 0, 0x0123);
#else
    return __builtin_bswap64(word);
#endif
  }

  const uint8_t* data_;
  const uint8_t* next_;
  uint64_t buffer_ = 0;
  uint32_t held_ = 0;
};

// For the GPU: aligned 32-bit loads, each issued one word before it is needed.
class WordBitReader {
 public:
  GUNRAR_HD WordBitReader(const uint32_t* words, uint32_t bit_offset)
      : words_(words),
        bit_offset_(bit_offset),
        index_(bit_offset / 32),
        first_(swap_bytes(words[index_])),
        second_(swap_bytes(words[index_ + 1])),
        third_(words[index_ + 2]) {}

  GUNRAR_HD void fill() {
    if (bit_offset_ / 32 != index_) {
      first_ = second_;
      second_ = swap_bytes(third_);
      third_ = words_[++index_ + 2];
    }
    window_ = shift_pair(first_, second_, bit_offset_ % 32);
  }
  GUNRAR_HD void top_up() { fill(); }
  GUNRAR_HD uint32_t peek() const { return window_; }
  // Both need count < 32.
  GUNRAR_HD void skip(uint32_t count) {
    window_ <<= count;
    bit_offset_ += count;
  }
  GUNRAR_HD uint32_t take(uint32_t count) {
    const uint32_t value = shift_pair(0, window_, count);
    skip(count);
    return value;
  }
  GUNRAR_HD uint32_t bit_offset() const { return bit_offset_; }

 private:
  GUNRAR_HD static uint32_t swap_bytes(uint32_t word) {
#ifdef __CUDA_ARCH__
    return __byte_perm(word, 0, 0x0123);
#else
    return __builtin_bswap32(word);
#endif
  }
  GUNRAR_HD static uint32_t shift_pair(uint32_t high, uint32_t low, uint32_t count) {
#ifdef __CUDA_ARCH__
    return __funnelshift_l(low, high, count);
#else
    return static_cast<uint32_t>(((uint64_t{high} << 32 | low) << count) >> 32);
#endif
  }

  const uint32_t* words_;
  uint32_t bit_offset_;
  uint32_t index_;
  uint32_t first_, second_, third_;
  uint32_t window_ = 0;
};

}  // namespace gunrar::rar5
