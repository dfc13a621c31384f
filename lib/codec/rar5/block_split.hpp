// Lists the blocks of a member's packed bytes without decoding them.
#pragma once

#include <cstdint>

#include "base/bytes.hpp"
#include "codec/rar5/format.hpp"

namespace gunrar::rar5 {

struct Block {
  size_t offset;  // of the first bit, in bytes from the start of the input
  uint32_t bit_count;
  bool has_tables;
};

enum class SplitEnd : uint8_t { kLastBlock, kNeedsInput, kBadHeader, kRefused };

struct Split {
  SplitEnd end;
  size_t consumed_bytes;  // whole blocks that were accepted
  size_t needed_bytes;    // for kNeedsInput: the least that must follow them to make progress
};

// A block header is:
//   flags     bit 7 tables follow, 6 last block, 4-3 size bytes less one, 2-0 last byte's bits less
//   one check     0x5a xor the other header bytes size      1 to 3 bytes, little-endian
// `accept(const Block&)` returns false to stop before that block.
template <class Accept>
Split split_blocks(Bytes input, Accept&& accept) {
  size_t at = 0;
  while (true) {
    const size_t left = input.size() - at;
    if (left == 0) {
      return {SplitEnd::kNeedsInput, at, kMaxBlockHeaderBytes};
    }
    const uint32_t flags = input[at];
    const size_t header_bytes = 3 + (flags >> 3 & 3);
    if (header_bytes > kMaxBlockHeaderBytes) {
      return {SplitEnd::kBadHeader, at, 0};
    }
    if (left < header_bytes) {
      return {SplitEnd::kNeedsInput, at, kMaxBlockHeaderBytes};
    }
    uint32_t size = 0;
    uint32_t check = flags ^ input[at + 1];
    for (size_t i = header_bytes - 1; i >= 2; --i) {
      size = size << 8 | input[at + i];
      check ^= input[at + i];
    }
    if (check != 0x5a) {
      return {SplitEnd::kBadHeader, at, 0};
    }
    if (left < header_bytes + size) {
      return {SplitEnd::kNeedsInput, at, header_bytes + size};
    }
    const uint32_t bit_count = size == 0 ? 0 : (size - 1) * 8 + (flags & 7) + 1;
    const bool has_tables = (flags & 0x80) != 0;
    if ((bit_count != 0 || has_tables) &&
        !accept(Block{at + header_bytes, bit_count, has_tables})) {
      return {SplitEnd::kRefused, at, 0};
    }
    at += header_bytes + size;
    if ((flags & 0x40) != 0) {
      return {SplitEnd::kLastBlock, at, 0};
    }
  }
}

}  // namespace gunrar::rar5
