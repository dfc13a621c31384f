#include "crypto/blake2s.hpp"

#include <algorithm>
#include <bit>

namespace gunrar {
namespace {

void compress_block(Blake2s& node, const uint8_t* block, bool is_last_block, bool is_last_node) {
  std::array<uint32_t, 16> v{};
  std::ranges::copy(Blake2s::kInitialWords, std::ranges::copy(node.chain, v.begin()).out);
  v[12] ^= static_cast<uint32_t>(node.hashed_bytes);
  v[13] ^= static_cast<uint32_t>(node.hashed_bytes >> 32);
  v[14] ^= is_last_block ? UINT32_MAX : 0;
  v[15] ^= is_last_node ? UINT32_MAX : 0;
#pragma GCC unroll 10
  for (const auto& picks : Blake2s::kSchedule) {
    // The state is a square of four by four words. A round mixes its columns, then its diagonals.
#pragma GCC unroll 8
    for (size_t step = 0; step < 8; ++step) {
      const size_t slant = step / 4;
      uint32_t& a = v[step % 4];
      uint32_t& b = v[4 + (step + slant) % 4];
      uint32_t& c = v[8 + (step + 2 * slant) % 4];
      uint32_t& d = v[12 + (step + 3 * slant) % 4];
      a += b + load_le<uint32_t>(block + 4 * picks[2 * step]);
      d = std::rotr(d ^ a, 16);
      c += d;
      b = std::rotr(b ^ c, 12);
      a += b + load_le<uint32_t>(block + 4 * picks[2 * step + 1]);
      d = std::rotr(d ^ a, 8);
      c += d;
      b = std::rotr(b ^ c, 7);
    }
  }
  for (size_t word = 0; word < node.chain.size(); ++word) {
    node.chain[word] ^= v[word] ^ v[word + 8];
  }
}

}  // namespace

// The parameter block is laid over the initial words. Its bytes: 0 digest length, 2 fanout, 3 tree
// depth, 8 node offset, 14 node depth, 15 inner length.
Blake2s Blake2s::node(uint8_t fanout, uint8_t depth, uint8_t position) {
  Blake2s made{};
  std::ranges::copy(kInitialWords, made.chain.begin());
  made.chain[0] ^= kDigestBytes | fanout << 16 | 2 << 24;
  made.chain[2] ^= position;
  made.chain[3] ^= depth << 16 | kDigestBytes << 24;
  return made;
}

void Blake2s::absorb(const uint8_t* block) {
  hashed_bytes += kBlockBytes;
  compress_block(*this, block, false, false);
}

Blake2s::Value Blake2s::finish(Bytes last_block, bool is_last_of_its_level) {
  std::array<uint8_t, kBlockBytes> padded{};
  std::ranges::copy(last_block, padded.begin());
  hashed_bytes += last_block.size();
  compress_block(*this, padded.data(), true, is_last_of_its_level);
  return std::bit_cast<Value>(chain);
}

}  // namespace gunrar
