#include "codec/legacy/stream_writers.hpp"

namespace gunrar::test {

BitWriter& BitWriter::put(uint64_t value, unsigned bit_count) {
  for (; bit_count > 0; ++bit_count_) {
    if (bit_count_ % 8 == 0) {
      bytes_.push_back(0);
    }
    bytes_.back() |= (value >> --bit_count & 1) << (7 - bit_count_ % 8);
  }
  return *this;
}

BitWriter& BitWriter::put_bytes(Bytes bytes) {
  for (const uint8_t byte : bytes) {
    put(byte, 8);
  }
  return *this;
}

LzWriter& LzWriter::symbol(uint32_t main_symbol) {
  put(main_symbol, kMainBits);
  return *this;
}

LzWriter& LzWriter::literals(Bytes bytes) {
  for (const uint8_t byte : bytes) {
    symbol(byte);
  }
  return *this;
}

void LzWriter::plain_level_code(unsigned level_symbols) {
  code_lengths(16, 4);
  code_lengths(level_symbols - 16, 0);
}

void LzWriter::code_lengths(size_t count, unsigned length) {
  for (size_t index = 0; index < count; ++index) {
    put(length, 4);
  }
}

void Rar20Writer::lz_header() {
  put(0b00, 2);
  plain_level_code(19);
  code_lengths(298, kMainBits);
  code_lengths(48, kDistanceBits);
  code_lengths(28, kLengthBits);
}

void Rar20Writer::audio_header(unsigned channels) {
  put(0b10, 2).put(channels - 1, 2);
  plain_level_code(19);
  code_lengths(257 * channels, kMainBits);
}

void Rar20Writer::unchanged_lz_header() {
  put(0b01, 2);
  plain_level_code(19);
  code_lengths(298 + 48 + 28, 0);
}

void Rar20Writer::near_match(unsigned distance, unsigned length) {
  symbol(270 + length - 3).put(distance - 1, kDistanceBits);
}

// Zeros, and then five bytes that set the parity and the CRC32.
ByteVector standard_program(size_t program) {
  constexpr size_t kSizes[] = {53, 57, 120, 29, 149, 216};
  constexpr uint64_t kTails[] = {0xFE53AAA9AE, 0xCB08C05457, 0x7D44DA8B68,
                                 0x4C8997F2A0, 0x128E6EAC5E, 0xCBE94693F7};
  return BitWriter().put_bytes(ByteVector(kSizes[program] - 5)).put(kTails[program], 40).bytes();
}

void Rar29Writer::lz_header() {
  put(0b00, 2);
  plain_level_code(20);
  code_lengths(299, kMainBits);
  code_lengths(60, kDistanceBits);
  code_lengths(17, kLowBitsBits);
  code_lengths(28, kLengthBits);
}

void Rar29Writer::near_match(unsigned distance, unsigned length) {
  symbol(271 + length - 3).put(distance - 1, kDistanceBits);
}

ByteVector record_of(const FilterRecord& record) {
  BitWriter body;
  const auto number = [&body](uint64_t value) { body.put(0b11, 2).put(value, 32); };
  uint8_t flags = 7;  // the size follows in two bytes
  if (record.program_number) {
    flags |= 0x80;
    number(*record.program_number);
  }
  number(record.offset);
  if (record.length) {
    flags |= 0x20;
    number(*record.length);
  }
  if (record.channels) {
    flags |= 0x10;
    body.put(1, 7);
    number(*record.channels);
  }
  if (!record.code.empty()) {
    number(record.code.size());
    body.put_bytes(record.code);
  }
  if (record.global_bytes > 0) {
    flags |= 0x08;
    number(record.global_bytes);
    body.put_bytes(ByteVector(record.global_bytes));
  }
  return BitWriter().put(flags, 8).put(body.bytes().size(), 16).put_bytes(body.bytes()).bytes();
}

void Rar29Writer::filter(const FilterRecord& record) {
  symbol(257).put_bytes(record_of(record));
}

void Rar29Writer::end_block() {
  symbol(256).put(1, 1);
  align();
}

void Rar29Writer::end_member(bool next_has_header) {
  symbol(256).put(next_has_header ? 0b01 : 0b00, 2);
}

}  // namespace gunrar::test
