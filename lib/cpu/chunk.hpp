// The CPU's unit of parallel work: consecutive blocks of one stream, decoded to sequences without
// knowing anything that came before but the Huffman tables.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/pages.hpp"
#include "codec/rar5/recent_matches.hpp"
#include "codec/rar5/tables.hpp"
#include "work/member.hpp"

namespace gunrar::cpu {

using Recent = rar5::RecentMatches<uint64_t>;

// Literals, then a match. Bits 0-11 literal count, 12-24 length, 25-63 distance.
struct Sequence {
  static constexpr uint32_t kMaxLiterals = 0xfff;

  uint64_t bits;

  static Sequence of(uint64_t literals, uint64_t length, uint64_t distance) {
    return {literals | length << 12 | distance << 25};
  }
  [[nodiscard]] size_t literals() const { return bits & kMaxLiterals; }
  [[nodiscard]] size_t length() const { return bits >> 12 & 0x1fff; }
  [[nodiscard]] uint64_t distance() const { return bits >> 25; }
};

// Something that happens between two sequences.
struct Event {
  enum Kind : uint8_t { kMemberStart, kFilter, kFault, kMemberEnd };

  size_t sequence_index;
  Kind kind;
  Member* member = nullptr;
  rar5::FilterCode filter{};
};

// One step of a chunk's input.
struct Item {
  enum Kind : uint8_t { kMemberStart, kBlock, kTableBlock, kMemberEnd };

  Kind kind;
  bool rar70 = false;
  uint32_t bit_count = 0;
  size_t offset = 0;
  Member* member = nullptr;
};

// The head of a block that defined tables, kept for the later chunks that reuse them.
struct TableSource {
  bool present = false;
  bool rar70 = false;
  uint32_t bit_count = 0;
  std::array<uint8_t, rar5::kMaxTableBytes + rar5::kInputPadding> bytes{};
};

class Chunk {
 public:
  // Sequences may be read this far past the last, for prefetching; literals, for wide copies.
  static constexpr size_t kReadAhead = 32;

  // The most that the buffers for the output hold, apart from a margin.
  static constexpr size_t kMaxSequences = 192 * kKiB;
  static constexpr size_t kMaxLiterals = 512 * kKiB;

  Chunk();

  // Filled by the feed. `input` has kInputPadding bytes to spare.
  Pages input;
  size_t input_bytes = 0;
  std::vector<Item> items;
  TableSource inherited_tables;

  void start_decoding();
  // Replaces the output with that of the next items: all that remain, unless they are so dense that
  // the buffers fill. Values marked as inherited refer to the state before this call.
  void decode();
  [[nodiscard]] bool decoded_all() const { return next_item_ == items.size(); }

  [[nodiscard]] const Sequence* sequences() const {
    return reinterpret_cast<const Sequence*>(sequences_.data());
  }
  [[nodiscard]] const uint8_t* literals() const { return literals_.data(); }
  size_t sequence_count = 0;
  std::vector<Event> events;
  Recent recent_at_end{};

 private:
  enum class TableState : uint8_t { kNotLoaded, kValid, kInvalid };

  uint32_t load_tables(const uint8_t* block, uint32_t bit_count, bool rar70);
  bool decode_block(const Item& block);
  void note_fault();

  Pages sequences_, literals_;
  size_t literal_count_ = 0;
  size_t next_item_ = 0;
  uint32_t resume_bit_ = 0;
  TableState table_state_ = TableState::kNotLoaded;
  rar5::Tables tables_{};
};

}  // namespace gunrar::cpu
