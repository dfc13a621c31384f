#include "streams/reference.hpp"

#include <algorithm>
#include <array>

namespace gunrar::test {
namespace {

// Carries out symbols.
class Machine {
 public:
  explicit Machine(uint32_t dictionary_log2)
      : dictionary_size_(uint64_t{1} << std::max(dictionary_log2, 18U)) {}

  void start_member(uint64_t room) {
    member_start_ = window_.size();
    room_ = room;
    filters_.clear();
    corrupt = false;
  }

  void run(const Symbol& symbol) {
    if (symbol.kind == Symbol::kLiteral) {
      return put(symbol.small);
    }
    if (symbol.kind == Symbol::kFilter) {
      return declare(symbol);
    }
    if (symbol.kind == Symbol::kMatch) {
      recent_.back() = symbol.distance;
      std::rotate(recent_.begin(), recent_.end() - 1, recent_.end());
    } else if (symbol.kind == Symbol::kRecent) {
      std::rotate(recent_.begin(), recent_.begin() + symbol.small,
                  recent_.begin() + symbol.small + 1);
    }
    length_ = symbol.kind == Symbol::kRepeat ? length_ : symbol.length;
    const bool reachable = recent_[0] <= std::min<uint64_t>(dictionary_size_, window_.size());
    for (uint32_t i = 0; i < length_; ++i) {
      corrupt |= !reachable;
      if (produced() == room_) {
        corrupt = true;
        break;
      }
      put(reachable ? window_[window_.size() - recent_[0]] : 0);
    }
  }

  ByteVector end_member() {
    ByteVector bytes(window_.begin() + static_cast<ptrdiff_t>(member_start_), window_.end());
    for (const Symbol& filter : filters_) {
      if (filter.distance + filter.length > bytes.size()) {
        corrupt = true;
      } else if (filter.small == 0) {
        undo_delta(&bytes[filter.distance], filter);
      } else if (filter.small == 3) {
        undo_arm(&bytes[filter.distance], filter);
      } else {
        undo_x86(&bytes[filter.distance], filter);
      }
    }
    return bytes;
  }

  bool corrupt = false;

 private:
  [[nodiscard]] uint64_t produced() const { return window_.size() - member_start_; }

  void put(uint8_t byte) {
    if (produced() < room_) {
      window_.push_back(byte);
    } else {
      corrupt = true;
    }
  }

  // A kept filter's `distance` is its start in the member.
  void declare(Symbol filter) {
    constexpr size_t kMaxWaiting = 8192;
    const auto end_of = [](const Symbol& other) { return other.distance + other.length; };
    filter.distance += produced();
    const bool overlaps = !filters_.empty() && filter.distance < end_of(filters_.back());
    const bool crowded = filters_.size() >= kMaxWaiting &&
                         end_of(filters_[filters_.size() - kMaxWaiting]) > produced();
    if (filter.small > 3 || filter.length > 4U << 20 ||
        (filter.length != 0 && (overlaps || crowded))) {
      corrupt = true;
    } else if (filter.length != 0) {
      filters_.push_back(filter);
    }
  }

  static void undo_delta(uint8_t* bytes, const Symbol& filter) {
    const ByteVector differences(bytes, bytes + filter.length);
    auto next = differences.begin();
    for (uint32_t channel = 0; channel < filter.channels; ++channel) {
      for (uint32_t at = channel; at < filter.length; at += filter.channels) {
        bytes[at] = (at == channel ? 0 : bytes[at - filter.channels]) - *next++;
      }
    }
  }

  static void undo_x86(uint8_t* bytes, const Symbol& filter) {
    constexpr int64_t kSpan = 1 << 24;
    for (uint32_t at = 0; at + 4 < filter.length; ++at) {
      if (bytes[at] == 0xe8 || (bytes[at] == 0xe9 && filter.small == 2)) {
        const auto position = static_cast<int64_t>((filter.distance + at + 1) % kSpan);
        const int64_t address = load_le<int32_t>(bytes + at + 1);
        if (address >= -position && address < kSpan) {
          store_le(bytes + at + 1,
                   static_cast<int32_t>(address < 0 ? address + kSpan : address - position));
        }
        at += 4;
      }
    }
  }

  static void undo_arm(uint8_t* bytes, const Symbol& filter) {
    for (uint32_t at = 0; at + 4 <= filter.length; at += 4) {
      if (bytes[at + 3] == 0xeb) {
        store_le(bytes + at,
                 static_cast<uint32_t>(load_le<uint32_t>(bytes + at) - (filter.distance + at) / 4));
        bytes[at + 3] = 0xeb;
      }
    }
  }

  uint64_t dictionary_size_;
  ByteVector window_;
  size_t member_start_ = 0;
  uint64_t room_ = 0;
  std::array<uint64_t, 4> recent_{UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
  uint32_t length_ = 0;
  std::vector<Symbol> filters_;
};

struct Bits {
  const uint8_t* bytes;
  size_t size;
  size_t position = 0;
  bool met_invalid_code = false;

  uint64_t take(uint32_t count) {
    uint64_t value = 0;
    for (; count > 0; --count, ++position) {
      value = value << 1 | (position < size ? bytes[position / 8] >> (7 - position % 8) & 1 : 0);
    }
    return value;
  }
  [[nodiscard]] bool overran() const { return position > size; }
};

class Code {
 public:
  Code() = default;
  explicit Code(std::span<const uint8_t> lengths) {
    for (uint32_t symbol = 0; symbol < lengths.size(); ++symbol) {
      symbols_[lengths[symbol]].push_back(symbol);
      space_used_ += lengths[symbol] == 0 ? 0 : 1U << (15 - lengths[symbol]);
    }
  }

  [[nodiscard]] bool valid() const { return space_used_ <= 1U << 15; }

  uint32_t read(Bits& bits) const {
    uint64_t index = 0;
    for (uint32_t length = 1; length <= 15; ++length) {
      index = index << 1 | bits.take(1);
      if (index < symbols_[length].size()) {
        return symbols_[length][index];
      }
      index -= symbols_[length].size();
    }
    bits.met_invalid_code = true;
    return 0;
  }

 private:
  std::array<std::vector<uint32_t>, 16> symbols_;
  uint32_t space_used_ = 0;
};

struct Tables {
  Code main, distance, low_bits, length;
};

std::optional<Tables> read_tables(Bits& bits, size_t distance_symbols) {
  ByteVector lengths;
  while (lengths.size() < 20) {
    const uint64_t length = bits.take(4);
    const uint64_t zeros = length == 15 ? bits.take(4) : 0;
    lengths.insert(lengths.end(), zeros == 0 ? 1 : zeros + 2, zeros == 0 ? length : 0);
  }
  const Code level({lengths.data(), 20});
  lengths.clear();
  while (lengths.size() < 306 + distance_symbols + 16 + 44) {
    const uint32_t symbol = level.read(bits);
    if (symbol < 16) {
      lengths.push_back(symbol);
    } else if (symbol < 18 && lengths.empty()) {
      return std::nullopt;
    } else {
      const uint8_t length = symbol < 18 ? lengths.back() : 0;
      lengths.insert(lengths.end(), symbol % 2 == 0 ? 3 + bits.take(3) : 11 + bits.take(7), length);
    }
  }
  const std::span all(lengths);
  Tables tables{Code(all.first(306)), Code(all.subspan(306, distance_symbols)),
                Code(all.subspan(306 + distance_symbols, 16)),
                Code(all.subspan(322 + distance_symbols, 44))};
  const bool valid = !bits.overran() && !bits.met_invalid_code && level.valid() &&
                     tables.main.valid() && tables.distance.valid() && tables.low_bits.valid() &&
                     tables.length.valid();
  return valid ? std::optional(std::move(tables)) : std::nullopt;
}

uint32_t read_length(Bits& bits, uint32_t slot) {
  const uint32_t extra_bits = slot < 8 ? 0 : slot / 4 - 1;
  return (slot < 8 ? slot : (4 + slot % 4) << extra_bits) + bits.take(extra_bits);
}

uint32_t read_number(Bits& bits) {
  uint32_t value = 0;
  for (uint64_t byte = 0, count = bits.take(2) + 1; byte < count; ++byte) {
    value |= bits.take(8) << (8 * byte);
  }
  return value;
}

Symbol read_symbol(Bits& bits, const Tables& tables) {
  const uint32_t symbol = tables.main.read(bits);
  if (symbol < 256) {
    return Symbol::literal(symbol);
  }
  if (symbol == 256) {
    const uint32_t gap = read_number(bits);
    const uint32_t length = read_number(bits);
    const uint64_t type = bits.take(3);
    return Symbol::filter(type, gap, length, type == 0 ? bits.take(5) + 1 : 0);
  }
  if (symbol == 257) {
    return Symbol::repeat();
  }
  if (symbol < 262) {
    return Symbol::recent(symbol - 258, 2 + read_length(bits, tables.length.read(bits)));
  }
  const uint32_t length = read_length(bits, symbol - 262);
  const uint32_t slot = tables.distance.read(bits);
  const uint32_t extra_bits = slot < 4 ? 0 : slot / 2 - 1;
  uint64_t distance = 1 + (slot < 4 ? slot : uint64_t{2 + slot % 2} << extra_bits);
  if (extra_bits < 4) {
    distance += bits.take(extra_bits);
  } else {
    distance += bits.take(extra_bits - 4) << 4;
    distance += tables.low_bits.read(bits);
  }
  return Symbol::match(length + shortest_match(distance), distance);
}

void run_blocks(const ByteVector& packed, bool rar70, std::optional<Tables>& tables,
                Machine& machine) {
  for (size_t at = 0; at < packed.size();) {
    const uint8_t flags = packed[at];
    const size_t size_bytes = (flags >> 3 & 3) + 1;
    size_t size = 0;
    uint8_t check = 0;
    for (size_t i = 0; i < 2 + size_bytes && at + i < packed.size(); ++i) {
      check ^= packed[at + i];
      size |= i < 2 ? 0 : size_t{packed[at + i]} << (8 * (i - 2));
    }
    at += 2 + size_bytes;
    if (size_bytes > 3 || check != 0x5a || at + size > packed.size()) {
      machine.corrupt = true;
      return;
    }
    Bits bits{packed.data() + at, size == 0 ? 0 : 8 * size - 7 + (flags & 7)};
    at = (flags & 0x40) != 0 ? packed.size() : at + size;
    const bool has_tables = (flags & 0x80) != 0;
    if (has_tables) {
      tables = read_tables(bits, rar70 ? 80 : 64);
    }
    machine.corrupt |= !tables && (has_tables || size != 0);
    while (tables && bits.position < bits.size) {
      const Symbol symbol = read_symbol(bits, *tables);
      machine.corrupt |= bits.overran() || bits.met_invalid_code;
      if (!bits.overran()) {
        machine.run(symbol);
      }
    }
  }
}

}  // namespace

std::vector<ByteVector> play(const StreamScript& script) {
  Machine machine(script.dictionary_log2);
  std::vector<ByteVector> contents;
  for (const MemberScript& member : script.members) {
    machine.start_member(UINT64_MAX);
    for (const BlockScript& block : member) {
      for (const Symbol& symbol : block.symbols) {
        machine.run(symbol);
      }
    }
    contents.push_back(machine.end_member());
  }
  return contents;
}

std::vector<DecodedMember> decode_plainly(const PackedStream& stream) {
  Machine machine(stream.dictionary_log2);
  std::optional<Tables> tables;
  std::vector<DecodedMember> decoded;
  for (const PackedMember& member : stream.members) {
    machine.start_member(member.size_unknown ? UINT64_MAX : member.size);
    run_blocks(member.packed, stream.rar70, tables, machine);
    ByteVector bytes = machine.end_member();
    const bool too_short = !member.size_unknown && bytes.size() < member.size;
    decoded.push_back({std::move(bytes), machine.corrupt || too_short});
  }
  return decoded;
}

}  // namespace gunrar::test
