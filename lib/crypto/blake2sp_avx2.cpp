// The BLAKE2s compression function of RFC 7693 on eight leaves at once. Each register holds one
// word of the algorithm, and each of its lanes belongs to one leaf.
#include "crypto/blake2sp.hpp"

#ifdef __x86_64__
#include <immintrin.h>

#define GUNRAR_AVX2_INLINE [[gnu::target("avx2"), gnu::always_inline]] inline

namespace gunrar {
namespace {

using Word = uint32_t __attribute__((vector_size(32)));

template <int kBits>
GUNRAR_AVX2_INLINE Word rotate_right(Word word) {
  if constexpr (kBits % 8 == 0) {
    // Whole bytes move with one shuffle instead of three operations.
    constexpr uint32_t kOrder = std::rotr(0x03020100U, kBits);
    const Word order = kOrder + Word{0, 4, 8, 12, 0, 4, 8, 12} * 0x01010101U;
    return Word(_mm256_shuffle_epi8(__m256i(word), __m256i(order)));
  } else {
    return (word >> kBits) | (word << (32 - kBits));
  }
}

// Half of the mixing function, on the four columns or the four diagonals. The four are independent,
// and taking them step by step keeps the vector units full.
template <int kSlant, int kFirstBits, int kSecondBits>
GUNRAR_AVX2_INLINE void mix(Word (&v)[16], const Word (&message)[16], const uint8_t* picks) {
  const auto place = [](int row, int column) { return 4 * row + (column + row * kSlant) % 4; };
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    v[i] = v[i] + message[picks[2 * i]] + v[place(1, i)];
    v[place(3, i)] = rotate_right<kFirstBits>(v[place(3, i)] ^ v[i]);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    v[place(2, i)] += v[place(3, i)];
    v[place(1, i)] = rotate_right<kSecondBits>(v[place(1, i)] ^ v[place(2, i)]);
  }
}

// Gathers four consecutive words from each of the eight blocks of a stripe.
GUNRAR_AVX2_INLINE void transpose(const uint8_t* from, Word* to) {
  __m256i rows[4];
#pragma GCC unroll 4
  for (size_t leaf = 0; leaf < 4; ++leaf) {
    const uint8_t* low = from + leaf * Blake2sp::kBlockBytes;
    const uint8_t* high = low + 4 * Blake2sp::kBlockBytes;
    rows[leaf] = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(high),
                                     reinterpret_cast<const __m128i*>(low));
  }
  const __m256i low01 = _mm256_unpacklo_epi32(rows[0], rows[1]);
  const __m256i high01 = _mm256_unpackhi_epi32(rows[0], rows[1]);
  const __m256i low23 = _mm256_unpacklo_epi32(rows[2], rows[3]);
  const __m256i high23 = _mm256_unpackhi_epi32(rows[2], rows[3]);
  to[0] = Word(_mm256_unpacklo_epi64(low01, low23));
  to[1] = Word(_mm256_unpackhi_epi64(low01, low23));
  to[2] = Word(_mm256_unpacklo_epi64(high01, high23));
  to[3] = Word(_mm256_unpackhi_epi64(high01, high23));
}

GUNRAR_AVX2_INLINE void compress(Word (&chain)[8], const uint8_t* stripe, uint64_t leaf_bytes) {
  Word message[16];
#pragma GCC unroll 4
  for (size_t word = 0; word < 16; word += 4) {
    transpose(stripe + 4 * word, message + word);
  }
  Word v[16];
#pragma GCC unroll 8
  for (size_t word = 0; word < 8; ++word) {
    v[word] = chain[word];
    v[word + 8] = Word{} + Blake2s::kInitialWords[word];
  }
  v[12] ^= static_cast<uint32_t>(leaf_bytes);
  v[13] ^= static_cast<uint32_t>(leaf_bytes >> 32);
#pragma GCC unroll 10
  for (const auto& picks : Blake2s::kSchedule) {
    mix<0, 16, 12>(v, message, picks);
    mix<0, 8, 7>(v, message, picks + 1);
    mix<1, 16, 12>(v, message, picks + 8);
    mix<1, 8, 7>(v, message, picks + 9);
  }
#pragma GCC unroll 8
  for (size_t word = 0; word < 8; ++word) {
    chain[word] ^= v[word] ^ v[word + 8];
  }
}

[[gnu::target("avx2")]] void absorb_stripes(Blake2sp::Leaves& leaves, Bytes stripes) {
  Word chain[8] = {};
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    for (size_t word = 0; word < 8; ++word) {
      chain[word][leaf] = leaves[leaf].chain[word];
    }
  }
  uint64_t leaf_bytes = leaves[0].hashed_bytes;
  for (size_t at = 0; at < stripes.size(); at += Blake2sp::kStripeBytes) {
    leaf_bytes += Blake2sp::kBlockBytes;
    compress(chain, &stripes[at], leaf_bytes);
  }
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    for (size_t word = 0; word < 8; ++word) {
      leaves[leaf].chain[word] = chain[word][leaf];
    }
    leaves[leaf].hashed_bytes = leaf_bytes;
  }
}

}  // namespace

void absorb_in_lockstep(Blake2sp::Leaves& leaves, Bytes stripes) {
  absorb_stripes(leaves, stripes);
}

}  // namespace gunrar
#endif
