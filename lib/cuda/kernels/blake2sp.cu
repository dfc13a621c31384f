// BLAKE2sp of many members at once. The hash has eight leaves, which take the input's blocks in
// turn, so eight neighbouring threads own a member and each owns one leaf. They then gather the
// leaves' digests by shuffles, and all compute the root. Nothing else is shared.
//
// A leaf is serial, and one thread hashes some 50 MB/s. This pays only because there are thousands.
#include "crypto/blake2s.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {
namespace {

// Members differ in length, and a thread block keeps its place until its longest is done.
constexpr uint32_t kThreads = kWarpSize;
constexpr int32_t kLeaves = 8;
constexpr int32_t kBlockBytes = Blake2s::kBlockBytes;
constexpr uint32_t kBlockWords = kBlockBytes / 4;
constexpr uint32_t kChainWords = 8;

// The host's arrays cannot be indexed here while the kernel runs, only while it is compiled.
template <uint32_t kRound, uint32_t kPlace>
constexpr uint32_t kPicked = Blake2s::kSchedule[kRound][kPlace];
template <uint32_t kIndex>
constexpr uint32_t kInitial = Blake2s::kInitialWords[kIndex];

using Words = uint32_t[kBlockWords];
using Chain = uint32_t[kChainWords];

__device__ __forceinline__ uint32_t rotate_right(uint32_t word, uint32_t bits) {
  return __funnelshift_r(word, word, bits);
}

// The state is a square of four by four words. A round mixes its columns, then its diagonals.
template <uint32_t kStep = 0>
__device__ __forceinline__ void mix(Words& state, const Words& block) {
  constexpr uint32_t kRound = kStep / 8;
  constexpr uint32_t kSlant = kStep / 4 % 2;
  uint32_t& a = state[kStep % 4];
  uint32_t& b = state[4 + (kStep + kSlant) % 4];
  uint32_t& c = state[8 + (kStep + 2 * kSlant) % 4];
  uint32_t& d = state[12 + (kStep + 3 * kSlant) % 4];
  a += b + block[kPicked<kRound, kStep % 8 * 2>];
  d = rotate_right(d ^ a, 16);
  c += d;
  b = rotate_right(b ^ c, 12);
  a += b + block[kPicked<kRound, kStep % 8 * 2 + 1>];
  d = rotate_right(d ^ a, 8);
  c += d;
  b = rotate_right(b ^ c, 7);
  if constexpr (kStep + 1 < 8 * std::size(Blake2s::kSchedule)) {
    mix<kStep + 1>(state, block);
  }
}

__device__ __forceinline__ void set_initial_words(uint32_t* words) {
  const Chain initial{kInitial<0>, kInitial<1>, kInitial<2>, kInitial<3>,
                      kInitial<4>, kInitial<5>, kInitial<6>, kInitial<7>};
#pragma unroll
  for (uint32_t i = 0; i < kChainWords; ++i) {
    words[i] = initial[i];
  }
}

// As Blake2s::node.
__device__ __forceinline__ void start_node(Chain& chain, uint32_t depth, uint32_t position) {
  constexpr uint32_t kDigestBytes = Blake2s::kDigestBytes;
  set_initial_words(chain);
  chain[0] ^= kDigestBytes | kLeaves << 16 | 2 << 24;
  chain[2] ^= position;
  chain[3] ^= depth << 16 | kDigestBytes << 24;
}

__device__ __forceinline__ void compress(Chain& chain, const Words& block, uint32_t hashed_bytes,
                                         bool is_last_block, bool is_last_node) {
  Words state;
#pragma unroll
  for (uint32_t i = 0; i < kChainWords; ++i) {
    state[i] = chain[i];
  }
  set_initial_words(state + kChainWords);
  state[12] ^= hashed_bytes;
  state[14] ^= is_last_block ? UINT32_MAX : 0;
  state[15] ^= is_last_block && is_last_node ? UINT32_MAX : 0;
  mix(state, block);
#pragma unroll
  for (uint32_t i = 0; i < kChainWords; ++i) {
    chain[i] ^= state[i] ^ state[i + kChainWords];
  }
}

// The aligned words that cover the block at `at`. Those that start at or after `end` are not read.
__device__ __forceinline__ void load_words(const uint8_t* bytes, int32_t at, int32_t end,
                                           uint32_t (&words)[kBlockWords + 1]) {
  const int32_t first = at & -4;
#pragma unroll
  for (int32_t i = 0; i <= static_cast<int32_t>(kBlockWords); ++i) {
    words[i] = first + 4 * i < end ? *reinterpret_cast<const uint32_t*>(bytes + first + 4 * i) : 0;
  }
}

__device__ __forceinline__ void hash_leaf(const uint8_t* bytes, ByteRange range, int32_t leaf,
                                          Chain& chain) {
  start_node(chain, 0, leaf);
  int32_t at = range.begin + leaf * kBlockBytes;
  uint32_t words[kBlockWords + 1];
  load_words(bytes, at, range.end, words);
  uint32_t hashed_bytes = 0;
  for (bool is_last = false; !is_last;) {
    Words block;
#pragma unroll
    for (uint32_t i = 0; i < kBlockWords; ++i) {
      block[i] = __funnelshift_r(words[i], words[i + 1], 8 * (at & 3));
    }
    const int32_t size = min(max(range.end - at, 0), kBlockBytes);
    if (size != kBlockBytes) {
#pragma unroll
      for (int32_t i = 0; i < static_cast<int32_t>(kBlockWords); ++i) {
        block[i] &= static_cast<uint32_t>((uint64_t{1} << 8 * min(max(size - 4 * i, 0), 4)) - 1);
      }
    }
    // The next block is on its way while this one is hashed.
    at += kLeaves * kBlockBytes;
    is_last = at >= range.end;
    load_words(bytes, at, range.end, words);
    hashed_bytes += size;
    compress(chain, block, hashed_bytes, is_last, leaf == kLeaves - 1);
  }
}

__global__ void __launch_bounds__(kThreads)
    blake2sp_kernel(const uint8_t* __restrict__ bytes, HashTask* tasks, uint32_t count) {
  const uint32_t index = (blockIdx.x * kThreads + threadIdx.x) / kLeaves;
  const auto leaf = static_cast<int32_t>(threadIdx.x % kLeaves);
  // Threads without a task hash nothing, and stay for the shuffles.
  Chain own;
  hash_leaf(bytes, index < count ? tasks[index].range : ByteRange{0, 0}, leaf, own);

  Chain root;
  start_node(root, 1, 0);
  const int32_t first_lane = static_cast<int32_t>(threadIdx.x) - leaf;
#pragma unroll 1
  for (int32_t pair = 0; pair < kLeaves / 2; ++pair) {
    Words block;
#pragma unroll
    for (uint32_t i = 0; i < kChainWords; ++i) {
      block[i] = __shfl_sync(kAllLanes, own[i], first_lane + 2 * pair);
      block[kChainWords + i] = __shfl_sync(kAllLanes, own[i], first_lane + 2 * pair + 1);
    }
    compress(root, block, (pair + 1) * kBlockBytes, pair + 1 == kLeaves / 2, true);
  }
  // Each thread stores one word, so that they cross the bus together.
  uint32_t word = 0;
#pragma unroll
  for (int32_t i = 0; i < kLeaves; ++i) {
    word = i == leaf ? root[i] : word;
  }
  if (index < count) {
    tasks[index].digest[leaf] = word;
  }
}

}  // namespace

cudaError_t compute_blake2sp(const SlabView& slab, HashTask* tasks, uint32_t count,
                             cudaStream_t stream) {
  return launch(blake2sp_kernel, blocks_for(count, kThreads / kLeaves), kThreads, stream,
                slab.bytes, tasks, count);
}

cudaError_t load_blake2sp_kernels() {
  return load(blake2sp_kernel);
}

}  // namespace gunrar::gpu
