// Canonical prefix codes, read most significant bit first.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/bytes.hpp"

namespace gunrar::legacy {

inline constexpr unsigned kMaxCodeLength = 15;

// What a symbol stands for: `base` plus the number in the `extra_bits` bits after its code. The sum
// must be below 2^24.
struct Meaning {
  uint32_t base = 0;
  uint32_t extra_bits = 0;
};

template <size_t Symbols>
using Alphabet = std::array<Meaning, Symbols>;

// An alphabet in which each symbol stands for its own number.
template <size_t Symbols>
constexpr Alphabet<Symbols> plain_alphabet() {
  Alphabet<Symbols> alphabet{};
  for (uint32_t symbol = 0; symbol < Symbols; ++symbol) {
    alphabet[symbol].base = symbol;
  }
  return alphabet;
}

// The value of bits that start no code. It is so large that any length or distance computed from it
// is out of range, and so small that the computation does not wrap.
inline constexpr uint32_t kNoSymbol = 1U << 26;

struct Decoded {
  uint32_t value;
  uint32_t bit_count;
};

// Decodes a symbol and its extra bits in one look-up if the code has at most QuickBits bits. Longer
// codes are rare and are searched for, which keeps build() cheap for tiny members.
template <size_t Symbols, unsigned QuickBits>
class PrefixCode {
 public:
  // Any lengths up to 15 will do. Codes may be left over, and symbols that find none left are lost.
  void build(const uint8_t* lengths, const Alphabet<Symbols>& alphabet) {
    std::array<uint16_t, kMaxCodeLength + 1> counts{};
    for (size_t symbol = 0; symbol < Symbols; ++symbol) {
      ++counts[lengths[symbol]];
    }
    for (unsigned length = 1; length <= kMaxCodeLength; ++length) {
      code_end_[length] = code_end_[length - 1] + (counts[length] << (kMaxCodeLength - length));
      first_rank_[length + 1] = first_rank_[length] + counts[length];
    }
    auto next_rank = first_rank_;
    for (size_t symbol = 0; symbol < Symbols; ++symbol) {
      if (lengths[symbol] != 0) {
        by_rank_[next_rank[lengths[symbol]]++] = alphabet[symbol];
      }
    }
    fill_quick_table();
  }

  // `bits` holds the coming input from its top bit down.
  [[nodiscard, gnu::always_inline]] Decoded decode(uint64_t bits) const {
    const uint32_t entry = quick_[bits >> (64 - QuickBits)];
    const uint32_t bit_count = entry & 0xFF;
    if (bit_count == 0) [[unlikely]] {
      return decode_long(bits);
    }
    const auto consumed = static_cast<uint32_t>(bits >> (64 - bit_count));
    return {(entry + (consumed << 8)) >> 8, bit_count};
  }

 private:
  // An entry has the bits to consume, code and extra, in its low byte, or 0 for a long code. Above
  // that is what to add to those bits, modulo 2^24, to get the value.
  void fill_quick_table() {
    size_t slot = 0;
    for (unsigned length = 1; length <= QuickBits; ++length) {
      const size_t run = size_t{1} << (QuickBits - length);
      for (size_t rank = first_rank_[length];
           rank < first_rank_[length + 1] && slot < quick_.size(); ++rank) {
        const Meaning meaning = by_rank_[rank];
        const auto code = static_cast<uint32_t>(slot >> (QuickBits - length));
        const uint32_t bias = meaning.base - (code << meaning.extra_bits);
        std::fill_n(quick_.begin() + slot, run, bias << 8 | (length + meaning.extra_bits));
        slot += run;
      }
    }
    std::fill(quick_.begin() + slot, quick_.end(), 0);
  }

  [[nodiscard, gnu::noinline]] Decoded decode_long(uint64_t bits) const {
    const auto code = static_cast<uint32_t>(bits >> (64 - kMaxCodeLength));
    for (unsigned length = QuickBits + 1; length <= kMaxCodeLength; ++length) {
      if (code < code_end_[length]) {
        const uint32_t index = (code - code_end_[length - 1]) >> (kMaxCodeLength - length);
        const Meaning meaning = by_rank_[first_rank_[length] + index];
        const auto extra = static_cast<uint32_t>(bits << length >> 1 >> (63 - meaning.extra_bits));
        return {meaning.base + extra, length + meaning.extra_bits};
      }
    }
    return {kNoSymbol, 1};
  }

  std::array<uint32_t, size_t{1} << QuickBits> quick_{};
  // By code length: where its codes end once padded to 15 bits, and the rank of its first symbol.
  std::array<uint32_t, kMaxCodeLength + 1> code_end_{};
  std::array<uint16_t, kMaxCodeLength + 2> first_rank_{};
  Alphabet<Symbols> by_rank_{};
};

}  // namespace gunrar::legacy
