#include "cpu/chunk.hpp"

#include <algorithm>

#include "codec/rar5/bit_reader.hpp"
#include "codec/rar5/symbol_step.hpp"

namespace gunrar::cpu {
namespace {

// A symbol takes at least one bit and yields at most one literal or sequence, so a stride of this
// many bits needs no check for room or for the literal count overflowing.
constexpr uint32_t kStrideBits = (Sequence::kMaxLiterals + 1) / 2;

struct Cursor {
  Sequence* sequence;
  uint8_t* literal;
  const uint8_t* literal_run;  // the first literal that belongs to no sequence yet
  Recent recent;
  uint32_t bit_offset;
  bool faulty;
};

struct SequenceSink {
  Sequence* next_sequence;
  uint8_t* next_literal;
  const uint8_t* literal_run;
  Cursor& cursor;
  Chunk& chunk;

  GUNRAR_HD void literal(uint32_t byte) { *next_literal++ = byte; }
  GUNRAR_HD void match(uint64_t distance, uint32_t length) {
    *next_sequence++ = Sequence::of(next_literal - literal_run, length, distance);
    literal_run = next_literal;
  }
  GUNRAR_HD void end_literals() { match(Recent::kTooFar, 0); }
  GUNRAR_HD void filter(const rar5::FilterCode& code) {
    end_literals();
    chunk.events.push_back(
        {static_cast<size_t>(next_sequence - chunk.sequences()), Event::kFilter, nullptr, code});
  }
  GUNRAR_HD void fault() { cursor.faulty = true; }
};

struct BlockBits {
  const rar5::Tables& tables;
  const uint8_t* data;
  uint32_t end_bit;
};

// Decodes until the block ends or a buffer is full. The state is copied into locals because a store
// of a literal could alias anything that lives in memory.
GUNRAR_HD void decode_sequences(const BlockBits& block, Cursor& cursor, Chunk& chunk) {
  const rar5::Tables& tables = block.tables;
  const uint32_t end_bit = block.end_bit;
  const uint32_t clear_of_end = end_bit - std::min(end_bit, rar5::kMaxSymbolBits);
  rar5::BitReader bits(block.data, cursor.bit_offset);
  SequenceSink sink{cursor.sequence, cursor.literal, cursor.literal_run, cursor, chunk};
  Recent recent = cursor.recent;
  while (bits.bit_offset() < end_bit &&
         sink.next_sequence < chunk.sequences() + Chunk::kMaxSequences &&
         sink.next_literal < chunk.literals() + Chunk::kMaxLiterals) {
    const uint32_t stop_bit = std::min(bits.bit_offset() + kStrideBits, clear_of_end);
    if (bits.bit_offset() >= stop_bit) {
      bits.start_symbol();
      rar5::decode_symbol(tables, bits, end_bit, recent, sink);
    }
    while (bits.bit_offset() < stop_bit) {
      bits.start_symbol();
      rar5::decode_symbol<false>(tables, bits, end_bit, recent, sink);
    }
    if (sink.next_literal - sink.literal_run >= kStrideBits) {
      sink.end_literals();
    }
  }
  if (sink.next_literal != sink.literal_run) {
    sink.end_literals();
  }
  cursor = {sink.next_sequence, sink.next_literal, sink.literal_run, recent,
            bits.bit_offset(),  cursor.faulty};
}

void decode_portably(const BlockBits& block, Cursor& cursor, Chunk& chunk) {
  decode_sequences(block, cursor, chunk);
}

#ifdef __x86_64__
// Variable shifts are most of the work, and BMI2 frees them from the one count register.
__attribute__((target("bmi,bmi2"))) void decode_with_bmi2(const BlockBits& block, Cursor& cursor,
                                                          Chunk& chunk) {
  decode_sequences(block, cursor, chunk);
}
#endif

void decode_fastest(const BlockBits& block, Cursor& cursor, Chunk& chunk) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("bmi2")) {
    return decode_with_bmi2(block, cursor, chunk);
  }
#endif
  decode_portably(block, cursor, chunk);
}

}  // namespace

Chunk::Chunk() {
  sequences_.reserve((kMaxSequences + 2 * kStrideBits + kReadAhead) * sizeof(Sequence));
  literals_.reserve(kMaxLiterals + kStrideBits + kReadAhead);
}

void Chunk::start_decoding() {
  next_item_ = 0;
  resume_bit_ = 0;
  table_state_ = TableState::kNotLoaded;
}

void Chunk::decode() {
  sequence_count = 0;
  literal_count_ = 0;
  events.clear();
  recent_at_end = Recent::inherited();
  for (; next_item_ < items.size(); ++next_item_) {
    const Item& item = items[next_item_];
    if (item.kind == Item::kMemberStart) {
      events.push_back({sequence_count, Event::kMemberStart, item.member});
    } else if (item.kind == Item::kMemberEnd) {
      events.push_back({sequence_count, Event::kMemberEnd, item.member});
    } else if (!decode_block(item)) {
      return;
    }
  }
}

uint32_t Chunk::load_tables(const uint8_t* block, uint32_t bit_count, bool rar70) {
  rar5::BitReader bits(block, 0);
  rar5::LevelCode level;
  std::array<uint8_t, rar5::kAllSymbols> lengths;
  const bool valid = rar5::read_code_lengths(bits, bit_count, rar70, level, lengths.data()) &&
                     tables_.build(lengths.data());
  table_state_ = valid ? TableState::kValid : TableState::kInvalid;
  return bits.bit_offset();
}

// Returns false if the buffers filled before the block's end.
bool Chunk::decode_block(const Item& block) {
  const uint8_t* data = input.data() + block.offset;
  if (block.kind == Item::kTableBlock && resume_bit_ == 0) {
    resume_bit_ = load_tables(data, block.bit_count, block.rar70);
  } else if (table_state_ == TableState::kNotLoaded && inherited_tables.present) {
    load_tables(inherited_tables.bytes.data(), inherited_tables.bit_count, inherited_tables.rar70);
  }
  if (table_state_ != TableState::kValid) {
    note_fault();
    resume_bit_ = 0;
    return true;
  }

  auto* first_sequence = reinterpret_cast<Sequence*>(sequences_.data());
  uint8_t* literal = literals_.data() + literal_count_;
  Cursor cursor{
      first_sequence + sequence_count, literal, literal, recent_at_end, resume_bit_, false};
  decode_fastest({tables_, data, block.bit_count}, cursor, *this);
  sequence_count = cursor.sequence - first_sequence;
  literal_count_ = cursor.literal - literals_.data();
  recent_at_end = cursor.recent;
  if (cursor.faulty) {
    note_fault();
  }
  const bool complete = cursor.bit_offset >= block.bit_count;
  resume_bit_ = complete ? 0 : cursor.bit_offset;
  return complete;
}

void Chunk::note_fault() {
  events.push_back({sequence_count, Event::kFault});
}

}  // namespace gunrar::cpu
