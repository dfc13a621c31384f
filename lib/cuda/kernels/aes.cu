// Decrypts a range of a stored member on its way from pinned memory to the caller's buffer, and
// computes its CRC32. In CBC mode a block needs only the cipher block before it, so each thread
// takes one. This is the equivalent inverse cipher of FIPS 197. A word is a column of the state,
// with its first row in the lowest byte.
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "crypto/secret.hpp"
#include "cuda/kernels/crc_arithmetic.cuh"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/stages.hpp"
#include "gunrar/concat_copy.cuh"

namespace gunrar::gpu {
namespace {

constexpr uint32_t kThreads = CipherRange::kTileBytes / sizeof(uint4);

// In the field of AES.
constexpr uint8_t multiply(uint8_t left, uint8_t right) {
  uint32_t product = 0;
  for (int bit = 7; bit >= 0; --bit) {
    product = product << 1 ^ (product >> 7) * 0x11b ^ (right >> bit & 1) * left;
  }
  return product;
}

// What InvMixColumns makes of a column with `byte` in its first row and zeros in the others.
constexpr uint32_t unmix(uint8_t byte) {
  return multiply(byte, 14) | multiply(byte, 9) << 8 | multiply(byte, 13) << 16 |
         uint32_t{multiply(byte, 11)} << 24;
}

struct Tables {
  // The powers of 3 are all the bytes but zero, and those of its inverse are their inverses.
  constexpr Tables() {
    const auto enter = [this](uint8_t byte, uint8_t inverse) {
      substitutes[byte] = inverse ^ std::rotl(inverse, 1) ^ std::rotl(inverse, 2) ^
                          std::rotl(inverse, 3) ^ std::rotl(inverse, 4) ^ 0x63;
      inverse_round[substitutes[byte]] = unmix(byte);
    };
    constexpr uint8_t kInverseOfThree = 0xf6;
    enter(0, 0);
    for (uint8_t count = 0, byte = 1, inverse = 1; count < 255; ++count) {
      enter(byte, inverse);
      byte = multiply(byte, 3);
      inverse = multiply(inverse, kInverseOfThree);
    }
  }

  uint8_t substitutes[256] = {};
  uint32_t inverse_round[256] = {};  // InvSubBytes and then InvMixColumns
};
constexpr Tables kTables;
__device__ const Tables kDeviceTables = kTables;

__device__ __forceinline__ uint4 add(const uint4& left, const uint4& right) {
  return {left.x ^ right.x, left.y ^ right.y, left.z ^ right.z, left.w ^ right.w};
}

// `table` has inverse_round at a stride of a warp.
template <bool kIsLast>
__device__ __forceinline__ uint4 inverse_round(const uint32_t* table, const uint4& state) {
  const auto look_up = [&](uint32_t column, uint32_t row) {
    uint32_t word = table[(column >> 8 * row & 0xff) * kWarpSize];
    if constexpr (kIsLast) {
      // The last round does not mix. The four factors add up to 1, which gives the byte back.
      word ^= word >> 16;
      word = (word ^ word >> 8) & 0xff;
    }
    return __funnelshift_l(word, word, 8 * row);
  };
  const auto gather_rows = [&](uint32_t first, uint32_t second, uint32_t third, uint32_t fourth) {
    return look_up(first, 0) ^ look_up(second, 1) ^ look_up(third, 2) ^ look_up(fourth, 3);
  };
  const auto [x, y, z, w] = state;
  return {gather_rows(x, w, z, y), gather_rows(y, x, w, z), gather_rows(z, y, x, w),
          gather_rows(w, z, y, x)};
}

__global__ void __launch_bounds__(kThreads)
    decrypt_kernel(CipherRange* range, uint32_t rounds, const CrcTables* __restrict__ crc_tables,
                   uint8_t* to) {
  // Each lane has a copy of the table in a bank of its own. So no lookup waits for another, and
  // their time does not depend on the key.
  __shared__ uint32_t tables[256 * kWarpSize];
  __shared__ uint4 keys[CipherRange::kMostKeys];
  __shared__ uint4 blocks[1 + kThreads];
  __shared__ uint32_t crc_share;
  const uint32_t thread = threadIdx.x;
  const uint32_t lane = thread % kWarpSize;
  const uint32_t first = blockIdx.x * kThreads;
  // The range lies across PCIe, so each of its blocks is fetched once.
  const uint4 cipher = range->blocks[1 + first + thread];
  if (thread <= rounds) {
    keys[thread] = range->keys[thread];
  } else if (thread == kWarpSize) {
    blocks[0] = range->blocks[first];
    crc_share = 0;
  }
  for (uint32_t index = thread; index < 256 * kWarpSize; index += kThreads) {
    tables[index] = kDeviceTables.inverse_round[index / kWarpSize];
  }
  blocks[1 + thread] = cipher;
  __syncthreads();

  uint4 state = add(cipher, keys[rounds]);
  for (uint32_t round = rounds - 1; round != 0; --round) {
    state = add(inverse_round<false>(tables + lane, state), keys[round]);
  }
  state = add(add(inverse_round<true>(tables + lane, state), keys[0]), blocks[thread]);
  __syncthreads();
  blocks[thread] = state;

  // The register starts as all ones, and the folded word stands four bytes before its block's end.
  state.x ^= first + thread == 0 ? UINT32_MAX : 0;
  const uint32_t bytes_after = CipherRange::kBytes - (first + thread + 1) * sizeof(uint4) + 4;
  const uint32_t share = advanced_sum(*crc_tables, fold_words(*crc_tables, state), bytes_after);
  if (lane == 0) {
    atomicXor(&crc_share, share);
  }
  __syncthreads();
  block_copy(to + blockIdx.x * CipherRange::kTileBytes, blocks, CipherRange::kTileBytes);
  if (thread == 0) {
    range->crc_shares[blockIdx.x] = crc_share;
  }
}

// Fills range.keys, and returns the number of rounds.
uint32_t expand_key(Bytes key, CipherRange& range) {
  const auto substitute = [](uint32_t word) {
    auto bytes = std::bit_cast<std::array<uint8_t, 4>>(word);
    for (uint8_t& byte : bytes) {
      byte = kTables.substitutes[byte];
    }
    return std::bit_cast<uint32_t>(bytes);
  };
  const uint32_t key_words = key.size() / 4;
  const uint32_t rounds = key_words + 6;
  Secret<std::array<uint32_t, 4 * CipherRange::kMostKeys>> words;
  std::memcpy(words.data(), key.data(), key.size());
  uint8_t round_constant = 1;
  for (uint32_t index = key_words; index < 4 * (rounds + 1); ++index) {
    uint32_t word = words[index - 1];
    if (index % key_words == 0) {
      word = substitute(std::rotr(word, 8)) ^ round_constant;
      round_constant = multiply(round_constant, 2);
    } else if (index % key_words == 4) {
      word = substitute(word);
    }
    words[index] = words[index - key_words] ^ word;
  }
  // The middle rounds add their keys after they have mixed, so those keys are mixed too.
  for (uint32_t index = 4; index < 4 * rounds; ++index) {
    const uint32_t column = substitute(std::exchange(words[index], 0));
    for (int shift = 0; shift < 32; shift += 8) {
      words[index] ^= std::rotl(kTables.inverse_round[column >> shift & 0xff], shift);
    }
  }
  std::memcpy(range.keys, words.data(), sizeof range.keys);
  return rounds;
}

}  // namespace

cudaError_t decrypt_range(Bytes key, CipherRange& range, const CrcTables* tables, uint8_t* to,
                          cudaStream_t stream) {
  const uint32_t rounds = expand_key(key, range);
  return launch(decrypt_kernel, CipherRange::kTiles, kThreads, stream, &range, rounds, tables, to);
}

cudaError_t load_aes_kernels() {
  return load(decrypt_kernel);
}

}  // namespace gunrar::gpu
