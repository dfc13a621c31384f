// One node of a BLAKE2s tree, after RFC 7693 and the BLAKE2 paper. libcrypto's BLAKE2s has no tree
// parameters, and loading libb2 loads OpenMP, which can pin the host program to one core.
#pragma once

#include <array>
#include <cstdint>

#include "base/bytes.hpp"

namespace gunrar {

struct Blake2s {
  static constexpr size_t kBlockBytes = 64;
  static constexpr size_t kDigestBytes = 32;
  using Value = std::array<uint8_t, kDigestBytes>;

  static constexpr uint32_t kInitialWords[8] = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A,
                                                0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19};

  static constexpr uint8_t kSchedule[10][16] = {
      {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
      {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
      {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
      {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
      {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
      {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
      {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
      {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
      {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
      {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0},
  };

  // The node at `position` of level `depth`, in a tree of two levels with `fanout` leaves.
  static Blake2s node(uint8_t fanout, uint8_t depth, uint8_t position);

  // Hashes a whole block that is not the node's last.
  void absorb(const uint8_t* block);
  // Hashes the node's last block, which may be short or empty.
  Value finish(Bytes last_block, bool is_last_of_its_level);

  std::array<uint32_t, 8> chain;
  uint64_t hashed_bytes;
};

}  // namespace gunrar
