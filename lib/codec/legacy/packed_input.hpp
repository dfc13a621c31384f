// A member's packed bytes as a stream of bits, most significant first.
#pragma once

#include <cstdint>
#include <memory>

#include "codec/legacy/decoder.hpp"
#include "codec/lz/bit_reader.hpp"
#include "codec/rar29/symbol_step.hpp"

namespace gunrar::legacy {

// What PackedInput::read() gives for bits that start no code.
inline constexpr uint32_t kNoSymbol = UINT32_MAX;

// Reading is always safe: past the end come zeros, and overrun() turns true. A failed read counts
// as the end, so that the bytes before it are still decoded.
class PackedInput {
 public:
  PackedInput();

  void begin(MemberIo& io);

  // The next 32 bits, from the top down.
  uint32_t peek() {
    top_up();
    return __builtin_bswap64(load_le<uint64_t>(&buffer_[bit_offset_ / 8])) << (bit_offset_ % 8) >>
           32;
  }
  // Only bits that peek() has shown.
  void skip(unsigned bit_count) { bit_offset_ += bit_count; }

  // 1 to 32 bits.
  uint32_t read_bits(unsigned bit_count) {
    const uint32_t value = peek() >> (32 - bit_count);
    skip(bit_count);
    return value;
  }

  template <class Code>
  uint32_t read(const Code& code) {
    rar29::CodeCheck check;
    const uint32_t symbol = code.decode(*this, check);
    return check.failed ? kNoSymbol : symbol;
  }

  // For a hot loop, which keeps the unchecked reader in registers. The loop may always decode one
  // token, after one fill(), and then another as long as its next_byte() is below low_water().
  // Nothing else may be read until the reader is closed.
  lz::BitReader open_reader() {
    top_up();
    return {buffer_.get(), static_cast<uint32_t>(bit_offset_)};
  }
  [[nodiscard]] const uint8_t* low_water() const { return &buffer_[low_water_bit_ / 8]; }
  void close_reader(const lz::BitReader& reader) { bit_offset_ = reader.bit_offset(); }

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
  // A BitReader is up to 8 bytes ahead, and each of its fills loads 8 more.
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
