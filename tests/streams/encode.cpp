// Writes scripts as RAR5 bits.
#include <algorithm>
#include <array>
#include <bit>

#include "crypto/digest.hpp"
#include "streams/script.hpp"

namespace gunrar::test {
namespace {

enum Alphabet { kMain, kDistance, kLowBits, kLength, kAlphabets };

class BitWriter {
 public:
  void put(uint64_t value, uint32_t count) {
    while (count-- > 0) {
      if (size_ % 8 == 0) {
        bytes_.push_back(0);
      }
      bytes_.back() |= (value >> count & 1) << (7 - size_++ % 8);
    }
  }
  [[nodiscard]] const ByteVector& bytes() const { return bytes_; }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  ByteVector bytes_;
  size_t size_ = 0;
};

struct Code {
  explicit Code(size_t symbols = 0) : lengths(symbols), patterns(symbols) {}

  void use(uint32_t symbol) { lengths.at(symbol) = 1; }

  // Gives a length and a pattern to each symbol that was used.
  void assign(CodeShape shape, std::mt19937& random) {
    std::vector<uint32_t> used;
    for (uint32_t symbol = 0; symbol < lengths.size(); ++symbol) {
      if (lengths[symbol] != 0) {
        used.push_back(symbol);
      }
    }
    const uint32_t flat = used.size() < 2 ? 1 : std::bit_width(used.size() - 1);
    uint32_t space = 1U << 15;
    for (const uint32_t symbol : used) {
      const bool deep = shape == CodeShape::kRagged && used.size() > 1 && random() % 3 == 0;
      lengths[symbol] = deep ? flat + random() % (16 - flat) : flat;
      space -= 1U << (15 - lengths[symbol]);
    }
    for (size_t tries = shape == CodeShape::kRagged ? 4 * used.size() : 0; tries > 0; --tries) {
      uint8_t& length = lengths[used[random() % used.size()]];
      if (length > 1 && 1U << (15 - length) <= space) {
        space -= 1U << (15 - length--);
      }
    }
    uint32_t next = 0;
    for (uint32_t length = 1; length <= 15; ++length, next *= 2) {
      for (const uint32_t symbol : used) {
        patterns[symbol] = lengths[symbol] == length ? next++ : patterns[symbol];
      }
    }
  }

  void put(BitWriter& bits, uint32_t symbol) const { bits.put(patterns[symbol], lengths[symbol]); }

  std::vector<uint8_t> lengths;
  std::vector<uint32_t> patterns;
};

using Codes = std::array<Code, kAlphabets>;

// A value is a slot and extra bits; `slots_log2` slots share each count of extra bits.
struct Slotted {
  Slotted(uint64_t value, uint32_t slots_log2)
      : extra_bits(std::max<int>(
            0, static_cast<int>(std::bit_width(value)) - 1 - static_cast<int>(slots_log2))),
        slot((extra_bits << slots_log2) + (value >> extra_bits)),
        extra(value & ((uint64_t{1} << extra_bits) - 1)) {}

  uint32_t extra_bits, slot;
  uint64_t extra;
};

// Calls coded(alphabet, symbol) and raw(value, bit_count) in the order of the stream.
template <class Coded, class Raw>
void spell(const Symbol& symbol, Coded coded, Raw raw) {
  const auto number = [&](uint32_t value) {
    const uint32_t bytes = std::max<uint32_t>(1, (std::bit_width(value) + 7) / 8);
    raw(bytes - 1, 2);
    for (uint32_t i = 0; i < bytes; ++i) {
      raw(value >> (8 * i) & 0xff, 8);
    }
  };
  if (symbol.kind == Symbol::kLiteral) {
    coded(kMain, symbol.small);
  } else if (symbol.kind == Symbol::kRepeat) {
    coded(kMain, 257);
  } else if (symbol.kind == Symbol::kRecent) {
    const Slotted length(symbol.length - 2, 2);
    coded(kMain, 258 + symbol.small);
    coded(kLength, length.slot);
    raw(length.extra, length.extra_bits);
  } else if (symbol.kind == Symbol::kMatch) {
    const Slotted length(symbol.length - shortest_match(symbol.distance), 2);
    const Slotted distance(symbol.distance - 1, 1);
    coded(kMain, 262 + length.slot);
    raw(length.extra, length.extra_bits);
    coded(kDistance, distance.slot);
    if (distance.extra_bits < 4) {
      raw(distance.extra, distance.extra_bits);
    } else {
      raw(distance.extra >> 4, distance.extra_bits - 4);
      coded(kLowBits, distance.extra & 15);
    }
  } else {
    coded(kMain, 256);
    number(symbol.distance);
    number(symbol.length);
    raw(symbol.small, 3);
    raw(symbol.channels - 1, symbol.small == 0 ? 5 : 0);
  }
}

void put_tables(BitWriter& bits, const Codes& codes, std::mt19937& random) {
  std::vector<uint8_t> lengths;
  for (const Code& code : codes) {
    lengths.insert(lengths.end(), code.lengths.begin(), code.lengths.end());
  }
  struct Level {
    uint32_t symbol, extra, extra_bits;
  };
  std::vector<Level> levels;
  for (size_t at = 0; at < lengths.size();) {
    uint32_t run = 1;
    while (at + run < lengths.size() && run < 138 && lengths[at + run] == lengths[at]) {
      ++run;
    }
    const bool repeats = at != 0 && lengths[at - 1] == lengths[at];
    if (run >= 3 && (repeats || lengths[at] == 0)) {
      const uint32_t first = repeats ? 16 : 18;
      levels.push_back(run < 11 ? Level{first, run - 3, 3} : Level{first + 1, run - 11, 7});
      at += run;
    } else {
      levels.push_back({lengths[at++], 0, 0});
    }
  }

  Code level_code(20);
  for (const Level& level : levels) {
    level_code.use(level.symbol);
  }
  level_code.assign(CodeShape::kRagged, random);
  for (size_t at = 0; at < 20;) {
    size_t zeros = 0;
    while (at + zeros < 20 && zeros < 17 && level_code.lengths[at + zeros] == 0) {
      ++zeros;
    }
    if (zeros >= 3) {
      bits.put(0xf0 | (zeros - 2), 8);
      at += zeros;
    } else {
      const uint32_t length = level_code.lengths[at++];
      bits.put(length == 15 ? 0xf0 : length, length == 15 ? 8 : 4);
    }
  }
  for (const Level& level : levels) {
    level_code.put(bits, level.symbol);
    bits.put(level.extra, level.extra_bits);
  }
}

void put_block(ByteVector& packed, const BitWriter& bits, bool has_tables, bool last) {
  const size_t size = bits.bytes().size();
  const uint32_t size_bytes = size < 0x100 ? 1 : size < 0x10000 ? 2 : 3;
  const uint32_t flags =
      (has_tables ? 0x80 : 0) | (last ? 0x40 : 0) | (size_bytes - 1) << 3 | (bits.size() + 7) % 8;
  packed.push_back(flags);
  packed.push_back(0x5a ^ flags ^ size ^ size >> 8 ^ size >> 16);
  for (uint32_t i = 0; i < size_bytes; ++i) {
    packed.push_back(size >> (8 * i));
  }
  packed.insert(packed.end(), bits.bytes().begin(), bits.bytes().end());
}

// The tables of blocks[first] must also serve the blocks that reuse them.
Codes make_codes(const std::vector<const BlockScript*>& blocks, size_t first, bool rar70,
                 std::mt19937& random) {
  Codes codes{Code(306), Code(rar70 ? 80 : 64), Code(16), Code(44)};
  for (size_t i = first; i < blocks.size() && (i == first || !blocks[i]->tables); ++i) {
    for (const Symbol& symbol : blocks[i]->symbols) {
      spell(
          symbol, [&](Alphabet alphabet, uint32_t value) { codes[alphabet].use(value); },
          [](uint64_t, uint32_t) {});
    }
  }
  for (Code& code : codes) {
    code.assign(blocks[first]->tables.value_or(CodeShape::kFlat), random);
  }
  return codes;
}

}  // namespace

uint32_t shortest_match(uint64_t distance) {
  return 2 + (distance > 0x100 ? 1 : 0) + (distance > 0x2000 ? 1 : 0) +
         (distance > 0x40000 ? 1 : 0);
}

PackedStream encode(const StreamScript& script, uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<const BlockScript*> blocks;
  for (const MemberScript& member : script.members) {
    for (const BlockScript& block : member) {
      blocks.push_back(&block);
    }
  }
  PackedStream stream{{}, script.dictionary_log2, script.rar70};
  Codes codes;
  size_t index = 0;
  for (const MemberScript& member : script.members) {
    ByteVector& packed = stream.members.emplace_back().packed;
    for (const BlockScript& block : member) {
      BitWriter bits;
      if (block.tables || index == 0) {
        codes = make_codes(blocks, index, script.rar70, random);
      }
      if (block.tables) {
        put_tables(bits, codes, random);
      }
      for (const Symbol& symbol : block.symbols) {
        spell(
            symbol, [&](Alphabet alphabet, uint32_t value) { codes[alphabet].put(bits, value); },
            [&](uint64_t value, uint32_t count) { bits.put(value, count); });
      }
      put_block(packed, bits, block.tables.has_value(), &block == &member.back());
      ++index;
    }
  }
  return stream;
}

void Sample::add(const StreamScript& script, uint32_t seed) {
  PackedStream& stream = streams.emplace_back(encode(script, seed));
  std::vector<ByteVector> played = play(script);
  for (size_t i = 0; i < played.size(); ++i) {
    stream.members[i].size = played[i].size();
    stream.members[i].crc32 = update_crc32(0, played[i]);
    contents.push_back(std::move(played[i]));
  }
}

}  // namespace gunrar::test
