// The CPU's way through the common symbols of a block: literals and matches whose codes are short.
// It stops before any other, which the codec's symbol step then takes. So it never meets a fault,
// and the step alone says what damaged bits mean.
//
// Each symbol has to wait for the one before it to tell where it starts. That wait is what binds a
// CPU, so here one lookup gives the bits of a code together with the extra bits after it, and the
// values are worked out on the side.
//
// A Grammar has:
//   Tables                    its lz::Tables
//   meaning_of(symbol)        for the main alphabet
//   distance_of(slot)         a SlotRange
//   length_bonus(distance)    what a match with a new distance adds to its length
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "codec/lz/bit_reader.hpp"
#include "codec/lz/recent_matches.hpp"
#include "codec/lz/tables.hpp"

namespace gunrar::lz {

struct Meaning {
  enum Kind : uint8_t {
    kLiteral,  // the value is the byte
    kMatch,    // the value is a length, and a new distance follows
    kRecent,   // the value picks a recent distance, and a length follows
    kRepeat,   // the last match again
    kPair,     // the value is the distance of a match of two bytes
    kOther,
  };

  Kind kind;
  SlotRange value{};
};

template <class Grammar>
class FastLoop {
 public:
  using Tables = typename Grammar::Tables;

  void build(const Tables& tables) {
    fill<main_entry>(tables.main, main_.data(), Entry{0, Meaning::kOther, 0, 0});
    fill<length_entry>(tables.length, lengths_.data(), Entry{0, Meaning::kOther, 0, 0});
    fill<distance_entry>(tables.distance, distances_.data(), DistanceEntry{kTooManyBits, 0, 0, 0});
    std::fill_n(low_bits_.data(), kLowBitsSize, LowBitsEntry{0, 0});
    fill<low_bits_entry>(tables.low_bits, &low_bits_[kLowBitsSize], LowBitsEntry{kTooManyBits, 0});
  }

  // Takes symbols from `bit_offset` on, perhaps none, and returns where the next one starts. That
  // is never past `stop_bit`, unless `bit_offset` was. `latest_low_bits` gets the last value that
  // the code for the low bits of distances has given.
  template <class Sink>
  GUNRAR_HD uint32_t run(const uint8_t* data, uint32_t bit_offset, uint32_t stop_bit,
                         RecentMatches<uint64_t>& recent, uint32_t& latest_low_bits,
                         Sink& sink) const {
    // The reader has loaded at least as much as it has consumed, so this test errs on the safe
    // side.
    const uint8_t* const stop = data + (stop_bit - std::min(stop_bit, kMostRoundBits)) / 8;
    BitReader bits(data, bit_offset);
    // In an array they are picked and moved without branches, which could not be predicted.
    std::array distances{recent.first, recent.second, recent.third, recent.fourth};
    uint32_t length = recent.length;

    Entry entry = look_up(main_, bits);
    while (bits.next_byte() < stop) {
      bits.fill();
      uint32_t literals = 0;
      for (; literals < kRoundLiterals && entry.kind == Meaning::kLiteral; ++literals) {
        sink.literal(entry.base);
        bits.skip(entry.bits);
        entry = look_up(main_, bits);
      }
      if (literals == kRoundLiterals) {
        continue;
      }
      if (literals != 0) {
        bits.fill();
      }
      // A match is read from a copy, so that it can be left if one of its codes turns out long.
      BitReader ahead = bits;
      const uint32_t value = entry.base + ahead.take_tail(entry.bits, entry.extra_bits);
      if (!GUNRAR_RARELY(entry.kind != Meaning::kMatch)) {
        const DistanceEntry& far = look_up(distances_, ahead);
        const uint32_t high = ahead.take_tail(far.bits, far.high_bits);
        // The first half of this table is for distances without that code. It takes no bits.
        const LowBitsEntry& low = low_bits_[far.low_bits * (kLowBitsSize / kCodedLowBits) +
                                            ahead.peek_top(kLowBitsIndexBits)];
        if (GUNRAR_RARELY(uint32_t{entry.bits} + far.bits + low.bits > kMostMatchBits)) {
          break;
        }
        ahead.skip(low.bits);
        latest_low_bits = far.low_bits != 0 ? low.value : latest_low_bits;
        const uint32_t distance = far.base + (high << far.low_bits) + low.value;
        length = value + Grammar::length_bonus(distance);
        promote(distances, distance, 3);
      } else if (entry.kind == Meaning::kRecent) {
        const Entry slot = look_up(lengths_, ahead);
        if (GUNRAR_RARELY(slot.kind == Meaning::kOther)) {
          break;
        }
        length = slot.base + ahead.take_tail(slot.bits, slot.extra_bits);
        promote(distances, distances[value], value);
      } else if (entry.kind == Meaning::kPair) {
        length = 2;
        promote(distances, value, 3);
      } else if (entry.kind != Meaning::kRepeat) {
        break;
      }
      bits = ahead;
      entry = look_up(main_, bits);
      sink.match(distances[0], length);
    }
    recent = {distances[0], distances[1], distances[2], distances[3], length};
    return bits.bit_offset();
  }

 private:
  static constexpr uint32_t kMainIndexBits = decltype(Tables::main)::kShortCodeBits;
  static constexpr uint32_t kLowBitsIndexBits = decltype(Tables::low_bits)::kShortCodeBits;
  static constexpr uint32_t kLowBitsSize = 1U << kLowBitsIndexBits;
  // Of a distance with this many extra bits or more, so many have a code of their own.
  static constexpr uint32_t kCodedLowBits = 4;

  // A filled reader sees 64 bits. They have to last for a match and for the lookup after it.
  static constexpr uint32_t kMostMatchBits = 64 - kMainIndexBits;
  static constexpr uint8_t kTooManyBits = kMostMatchBits + 1;
  // One round of the loop takes so many literals, or fewer and a match.
  static constexpr uint32_t kRoundLiterals = 3;
  static constexpr uint32_t kMostRoundBits = (kRoundLiterals - 1) * kMainIndexBits + kMostMatchBits;

  // In each of these, `bits` counts the code and the extra bits that come straight after it.
  struct alignas(4) Entry {
    uint8_t bits;
    Meaning::Kind kind;
    uint16_t base : 12, extra_bits : 4;
  };
  struct alignas(8) DistanceEntry {
    uint8_t bits;
    uint8_t high_bits;  // the extra bits that stand plainly
    uint8_t low_bits;   // those that have a code: kCodedLowBits or none
    uint32_t base;
  };
  struct alignas(2) LowBitsEntry {
    uint8_t bits, value;
  };

  // These give the entry of a symbol as if its code had no bits.
  static constexpr Entry entry_of(Meaning meaning) {
    return {static_cast<uint8_t>(meaning.value.extra_bits), meaning.kind,
            static_cast<uint16_t>(meaning.value.base),
            static_cast<uint16_t>(meaning.value.extra_bits)};
  }
  static constexpr Entry main_entry(uint32_t symbol) {
    return entry_of(Grammar::meaning_of(symbol));
  }
  static constexpr Entry length_entry(uint32_t slot) {
    return entry_of({Meaning::kMatch, length_slot(slot)});
  }
  static constexpr DistanceEntry distance_entry(uint32_t slot) {
    // Distances stay under 2^31, and so do the sums that length_bonus() makes of them.
    constexpr uint32_t kFirstUnusualSlot = 60;
    if (slot >= kFirstUnusualSlot) {
      return {kTooManyBits, 0, 0, 0};
    }
    const auto [base, extra_bits] = Grammar::distance_of(slot);
    const uint8_t low_bits = extra_bits >= kCodedLowBits ? kCodedLowBits : 0;
    const auto high_bits = static_cast<uint8_t>(extra_bits - low_bits);
    return {high_bits, high_bits, low_bits, base};
  }
  static constexpr LowBitsEntry low_bits_entry(uint32_t symbol) {
    return {symbol < 1U << kCodedLowBits ? uint8_t{0} : kTooManyBits, static_cast<uint8_t>(symbol)};
  }
  static_assert(kTooManyBits + decltype(Tables::distance)::kShortCodeBits < 64,
                "the reader is moved on by an entry's bits before they are checked");

  // Gives the patterns of each short code its symbol's entry, and all the others `other`. Lengths
  // that claim too many codes would go on past the end.
  template <auto kEntryOf, class Code, class AnyEntry>
  static void fill(const Code& code, AnyEntry* next, AnyEntry other) {
    static constexpr auto kEntries = [] {
      std::array<AnyEntry, Code::kSymbolCount> entries{};
      for (uint32_t symbol = 0; symbol < Code::kSymbolCount; ++symbol) {
        entries[symbol] = kEntryOf(symbol);
      }
      return entries;
    }();
    AnyEntry* const start = next;
    const uint16_t* symbol = code.sorted;
#pragma GCC unroll 16
    for (uint32_t length = 1; length <= Code::kShortCodeBits; ++length) {
      const uint32_t limit = std::min(code.limit[length], Code::kCodeSpace);
      for (AnyEntry* const end = start + (limit >> (16 - Code::kShortCodeBits)); next != end;) {
        AnyEntry entry = kEntries[*symbol++];
        entry.bits += length;
        next = std::fill_n(next, Code::kLookupSize >> length, entry);
      }
    }
    std::fill(next, start + Code::kLookupSize, other);
  }

  template <class AnyEntry, size_t kSize>
  GUNRAR_HD static const AnyEntry& look_up(const std::array<AnyEntry, kSize>& table,
                                           const BitReader& bits) {
    return table[bits.peek_top(std::countr_zero(kSize))];
  }

  // As RecentMatches::promote().
  GUNRAR_HD static void promote(std::array<uint64_t, 4>& distances, uint64_t distance,
                                uint32_t vacated) {
    for (uint32_t slot = 3; slot != 0; --slot) {
      distances[slot] = distances[slot - (vacated >= slot ? 1 : 0)];
    }
    distances[0] = distance;
  }

  std::array<Entry, decltype(Tables::main)::kLookupSize> main_;
  std::array<DistanceEntry, decltype(Tables::distance)::kLookupSize> distances_;
  std::array<LowBitsEntry, 2 * kLowBitsSize> low_bits_;
  std::array<Entry, decltype(Tables::length)::kLookupSize> lengths_;
};

}  // namespace gunrar::lz
