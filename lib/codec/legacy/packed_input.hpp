// A member's packed bytes as a stream of bits, most significant first.
#pragma once

#include <cstdint>
#include <memory>

#include "codec/legacy/decoder.hpp"
#include "codec/legacy/prefix_code.hpp"

namespace gunrar::legacy {

inline uint64_t load_be64(const uint8_t* from) {
  return __builtin_bswap64(load_le<uint64_t>(from));
}

// The unchecked reader of the hot loops, small enough to live in registers. A loop may always
// decode one token, of at most two refills, and then another as long as can_continue().
class BitCursor {
 public:
  // Makes at least 56 bits available.
  void refill() {
    bits_ |= load_be64(next_) >> count_;
    next_ += (63 - count_) >> 3;
    count_ |= 56;
  }

  template <class Code>
  [[gnu::always_inline]] uint32_t read(const Code& code) {
    const Decoded decoded = code.decode(bits_);
    skip(decoded.bit_count);
    return decoded.value;
  }

  [[nodiscard]] bool can_continue() const { return next_ < stop_; }

 private:
  friend class PackedInput;
  BitCursor(const uint8_t* next, const uint8_t* stop) : next_(next), stop_(stop) {}

  void skip(unsigned bit_count) {
    bits_ <<= bit_count;
    count_ -= bit_count;
  }

  const uint8_t* next_;
  const uint8_t* stop_;
  uint64_t bits_ = 0;
  unsigned count_ = 0;
};

// Reading is always safe: past the end come zeros, and overrun() turns true. A failed read counts
// as the end, so that the bytes before it are still decoded.
class PackedInput {
 public:
  PackedInput();

  void begin(MemberIo& io);

  // At least 57 bits, from the top down.
  uint64_t peek() {
    top_up();
    return load_be64(&buffer_[bit_offset_ / 8]) << (bit_offset_ % 8);
  }
  // Only bits that peek() has shown.
  void skip(unsigned bit_count) { bit_offset_ += bit_count; }

  // 1 to 32 bits.
  uint32_t read_bits(unsigned bit_count) {
    const auto value = static_cast<uint32_t>(peek() >> (64 - bit_count));
    skip(bit_count);
    return value;
  }

  template <class Code>
  uint32_t read(const Code& code) {
    const Decoded decoded = code.decode(peek());
    skip(decoded.bit_count);
    return decoded.value;
  }

  // Nothing else may be read between the two.
  BitCursor open_cursor() {
    top_up();
    BitCursor cursor(&buffer_[bit_offset_ / 8], &buffer_[low_water_bit_ / 8]);
    cursor.refill();
    cursor.skip(bit_offset_ % 8);
    return cursor;
  }
  void close_cursor(const BitCursor& cursor) {
    bit_offset_ = static_cast<size_t>(cursor.next_ - buffer_.get()) * 8 - cursor.count_;
  }

  // Whether a whole token is sure to lie ahead in the buffer.
  [[nodiscard]] bool can_continue() const { return bit_offset_ < low_water_bit_; }
  // Counts a partly read byte. `count` is at most kLookaheadBytes.
  bool has_bytes(size_t count) {
    top_up();
    return bit_offset_ / 8 + count <= filled_;
  }

  [[nodiscard]] bool overrun() const { return bit_offset_ > filled_ * 8; }
  // Why the input ended early, if it did.
  [[nodiscard]] const Status& read_failure() const { return read_failure_; }

 private:
  static constexpr size_t kCapacity = 128 * kKiB;
  // A cursor is up to 8 bytes ahead, and each of its two refills loads 8 more.
  static constexpr size_t kLookaheadBytes = 32;
  static constexpr size_t kPaddingBytes = 2 * kLookaheadBytes;

  void top_up() {
    if (!can_continue()) [[unlikely]] {
      fetch();
    }
  }
  void fetch();

  std::unique_ptr<uint8_t[]> buffer_;
  MemberIo* io_ = nullptr;
  size_t filled_ = 0;
  size_t bit_offset_ = 0;
  size_t low_water_bit_ = 0;  // kLookaheadBytes before the end of the buffered bytes
  bool ended_ = false;
  Status read_failure_;
};

}  // namespace gunrar::legacy
