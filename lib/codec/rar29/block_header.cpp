#include "codec/rar29/block_header.hpp"

#include "base/bytes.hpp"

namespace gunrar::rar29 {

void BlockHeader::apply(const Lengths& before, Lengths& after) const {
  if (!is_relative) {
    after = changes;
    return;
  }
  // Eight lengths at a time, a byte of a word each, and with no branch on the changes.
  constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
  uint64_t previous = 0;
  const auto apply_word = [&](size_t at) {
    const auto change = load_le<uint64_t>(&changes[at]);
    uint64_t repeats = (change / kAsPrevious & kOnes) * 0xff;
    const uint64_t zeros = (change / kToZero & kOnes) * 0xff;
    uint64_t word = (load_le<uint64_t>(&before[at]) + change) & 15 * kOnes & ~(repeats | zeros);
    // Each round fills the repeats that lie up to twice as far from the length that they repeat.
    // What is left in the end repeats the last length of the word before.
    for (const unsigned shift : {8, 16, 32}) {
      word |= word << shift & repeats;
      repeats &= repeats << shift | ((uint64_t{1} << shift) - 1);
    }
    word |= previous * kOnes & repeats;
    store_le(&after[at], word);
    previous = word >> 56;
  };
  constexpr size_t kLastWord = Tables::kSymbols - sizeof(uint64_t);
  for (size_t at = 0; at < kLastWord; at += sizeof(uint64_t)) {
    apply_word(at);
  }
  previous = after[kLastWord - 1];
  apply_word(kLastWord);
}

}  // namespace gunrar::rar29
