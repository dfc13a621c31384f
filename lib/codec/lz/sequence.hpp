// What every codec decodes its symbols to on the CPU, and what Window turns into bytes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "codec/lz/recent_matches.hpp"

namespace gunrar::lz {

using Recent = RecentMatches<uint64_t>;

// Literals, then a match. Bits 0-11 literal count, 12-24 length, 25-63 distance. The literals
// themselves lie in a buffer of their own. The distance is never 0.
struct Sequence {
  static constexpr uint32_t kMaxLiterals = 0xfff;
  // Window::replay() reads this many elements past the last sequence, for prefetching, and past the
  // last literal, for wide copies. Their buffers need that margin.
  static constexpr size_t kReadAhead = 64;

  uint64_t bits;

  static Sequence of(uint64_t literals, uint64_t length, uint64_t distance) {
    return {literals | length << 12 | distance << 25};
  }
  [[nodiscard]] size_t literals() const { return bits & kMaxLiterals; }
  [[nodiscard]] size_t length() const { return bits >> 12 & 0x1fff; }
  [[nodiscard]] uint64_t distance() const { return bits >> 25; }
};

// Where a codec's symbols go. It checks nothing. A symbol takes at least one bit and yields at most
// one literal or sequence, so a codec that decodes at most kStrideBits at a time (a stride) need
// only check for room, and call end_stride(), between strides.
struct SequenceWriter {
  static constexpr uint32_t kStrideBits = (Sequence::kMaxLiterals + 1) / 2;

  GUNRAR_HD void literal(uint32_t byte) { *next_literal++ = byte; }
  GUNRAR_HD void match(uint64_t distance, uint32_t length) {
    *next_sequence++ = Sequence::of(next_literal - literal_run, length, distance);
    literal_run = next_literal;
  }
  // Keeps the next stride from taking a run of literals past Sequence::kMaxLiterals.
  GUNRAR_HD void end_stride() {
    if (next_literal - literal_run >= kStrideBits) {
      end_literals();
    }
  }
  // Closes the open run of literals with a match of no bytes.
  GUNRAR_HD void end_literals() {
    if (next_literal != literal_run) {
      match(Recent::kTooFar, 0);
    }
  }

  Sequence* next_sequence;
  uint8_t* next_literal;
  const uint8_t* literal_run;  // the first literal that belongs to no sequence yet
};

}  // namespace gunrar::lz
