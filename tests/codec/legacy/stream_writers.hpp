// Builds the RAR 2.0 and 2.9 streams that RAR does not write.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "support/files.hpp"

namespace gunrar::test {

// Most significant bit first.
class BitWriter {
 public:
  BitWriter& put(uint64_t value, unsigned bit_count);
  BitWriter& put_bytes(Bytes bytes);
  void align() { bit_count_ = 8 * bytes_.size(); }
  [[nodiscard]] bool is_aligned() const { return bit_count_ % 8 == 0; }
  [[nodiscard]] const ByteVector& bytes() const { return bytes_; }

 private:
  ByteVector bytes_;
  size_t bit_count_ = 0;
};

// In the blocks that these writers start, a symbol's code is its number, in this many bits.
inline constexpr unsigned kMainBits = 9;
inline constexpr unsigned kDistanceBits = 6;
inline constexpr unsigned kLowBitsBits = 5;
inline constexpr unsigned kLengthBits = 5;

class LzWriter : public BitWriter {
 public:
  LzWriter& symbol(uint32_t main_symbol);
  LzWriter& literals(Bytes bytes);
  LzWriter& literals(std::string_view text) { return literals(bytes_of(text)); }

 protected:
  // A level code in which 0 to 15 have four bits each, and runs have no code.
  void plain_level_code(unsigned level_symbols);
  void code_lengths(size_t count, unsigned length);
};

class Rar20Writer : public LzWriter {
 public:
  void lz_header();
  void audio_header(unsigned channels);
  // A block header that changes no code length.
  void unchanged_lz_header();
  // 3 to 10 bytes from 1 to 4 back.
  void near_match(unsigned distance, unsigned length);
};

struct FilterRecord {
  std::optional<uint32_t> program_number;  // counts from 1; 0 forgets all programs first
  uint32_t offset = 0;
  std::optional<uint32_t> length;
  std::optional<uint32_t> channels;
  ByteVector code;
  size_t global_bytes = 0;
};

// What follows the symbol for a record.
ByteVector record_of(const FilterRecord& record);

// Not RAR's programs, but bytes with the same fingerprints.
enum StandardProgram : uint8_t { kE8, kE8E9, kItanium, kDelta, kRgb, kAudio, kStandardPrograms };
ByteVector standard_program(size_t program);

class Rar29Writer : public LzWriter {
 public:
  void lz_header();
  // 3 to 10 bytes from 1 to 4 back.
  void near_match(unsigned distance, unsigned length);
  void filter(const FilterRecord& record);
  void end_block();
  void end_member(bool next_has_header = true);
};

}  // namespace gunrar::test
