#include "codec/rar29/block_header.hpp"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace gunrar::rar29 {
namespace {

#ifdef __x86_64__
// On the GPU backend one thread applies every header of a JPEG file. So this takes sixteen lengths
// at a time, and has no branch on the changes.
constexpr size_t kVectorLengths = Tables::kSymbols / sizeof(__m128i) * sizeof(__m128i);

// Fills the repeats that lie up to twice `kShift` from the length that they repeat.
template <int kShift>
void fill_repeats(__m128i& lengths, __m128i& is_filled) {
  lengths |= ~is_filled & _mm_slli_si128(lengths, kShift);
  is_filled |= _mm_slli_si128(is_filled, kShift);
}

void apply_by_vectors(const Lengths& changes, const Lengths& before, Lengths& after) {
  __m128i previous = _mm_setzero_si128();  // the latest length, in every byte
  for (size_t at = 0; at < kVectorLengths; at += sizeof(__m128i)) {
    const __m128i change = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&changes[at]));
    const __m128i old = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&before[at]));
    // The sign bit marks a repeat.
    __m128i is_filled = _mm_cmpgt_epi8(change, _mm_set1_epi8(-1));
    const __m128i is_zero = _mm_cmpeq_epi8(change, _mm_set1_epi8(BlockHeader::kToZero));
    __m128i lengths = _mm_add_epi8(old, change) & _mm_set1_epi8(15) & is_filled & ~is_zero;
    fill_repeats<1>(lengths, is_filled);
    fill_repeats<2>(lengths, is_filled);
    fill_repeats<4>(lengths, is_filled);
    fill_repeats<8>(lengths, is_filled);
    lengths |= ~is_filled & previous;
    _mm_storeu_si128(reinterpret_cast<__m128i*>(&after[at]), lengths);
    previous =
        _mm_shuffle_epi32(_mm_shufflehi_epi16(_mm_unpackhi_epi8(lengths, lengths), 0xff), 0xff);
  }
}
#endif

}  // namespace

void BlockHeader::apply(const Lengths& before, Lengths& after) const {
  if (!is_relative) {
    after = changes;
    return;
  }
  size_t at = 0;
#ifdef __x86_64__
  apply_by_vectors(changes, before, after);
  at = kVectorLengths;
#endif
  // A header whose first change is a repeat is malformed.
  for (; at < Tables::kSymbols; ++at) {
    const uint8_t change = changes[at];
    after[at] = change == kAsPrevious ? after[at - 1]
                : change == kToZero   ? 0
                                      : (before[at] + change) & 15;
  }
}

}  // namespace gunrar::rar29
