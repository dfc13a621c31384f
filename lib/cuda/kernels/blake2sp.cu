// BLAKE2sp of many members at once. A warp owns a member. The hash has eight leaves, which take the
// input's blocks in turn, and a leaf's state is a square of four by four words. So each leaf has
// four neighbouring lanes, with a column each. They exchange words by shuffles, and find their
// block in shared memory.
//
// A leaf is serial, so a member's time is that of one chain of dependent instructions.
#include "crypto/blake2s.hpp"
#include "cuda/kernels/instructions.cuh"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {
namespace {

constexpr int32_t kLeaves = 8;
constexpr uint32_t kColumns = 4;
static_assert(kLeaves * kColumns == kWarpSize);
constexpr int32_t kBlockBytes = Blake2s::kBlockBytes;
constexpr uint32_t kBlockWords = kBlockBytes / 4;
// Each lane loads this much of its leaf's block.
constexpr uint32_t kLaneWords = kBlockWords / kColumns;
constexpr int32_t kLaneBytes = 4 * kLaneWords;

// A block for each leaf, by word and then by leaf, which spreads a step's loads over the banks.
using LeafBlocks = uint32_t[kBlockWords][kLeaves];

// A column's two words of the chaining value: one of its first four, and one of its last four.
struct ChainColumn {
  uint32_t low, high;
};

// The host's arrays cannot be indexed here while the kernel runs, only while it is compiled.
template <uint32_t kIndex>
constexpr uint32_t kInitial = Blake2s::kInitialWords[kIndex];

// The word of the block that each column adds, as a hexadecimal digit for each. Even steps mix the
// state's columns, and odd ones its diagonals. A lane takes the diagonal that passes through its
// word of the second row, and so starts one column to its left.
constexpr uint32_t picked_words(uint32_t step, uint32_t half) {
  uint32_t digits = 0;
  for (uint32_t column = 0; column < kColumns; ++column) {
    const uint32_t mixing = step % 2 == 0 ? column : kColumns + (column + kColumns - 1) % kColumns;
    digits |= uint32_t{Blake2s::kSchedule[step / 2][2 * mixing + half]} << 4 * column;
  }
  return digits;
}
template <uint32_t kStep, uint32_t kHalf>
constexpr uint32_t kPicked = picked_words(kStep, kHalf);

__device__ __forceinline__ uint32_t own_column() {
  return threadIdx.x % kColumns;
}

__device__ __forceinline__ uint32_t of_own_column(uint32_t first, uint32_t second, uint32_t third,
                                                  uint32_t fourth) {
  const uint32_t column = own_column();
  return column < 2 ? (column == 0 ? first : second) : (column == 2 ? third : fourth);
}

__device__ __forceinline__ ChainColumn initial_column() {
  return {of_own_column(kInitial<0>, kInitial<1>, kInitial<2>, kInitial<3>),
          of_own_column(kInitial<4>, kInitial<5>, kInitial<6>, kInitial<7>)};
}

__device__ __forceinline__ uint32_t rotate_right(uint32_t word, uint32_t bits) {
  return __funnelshift_r(word, word, bits);
}

// That word of the lane which is `columns` further right in the same leaf, going round.
__device__ __forceinline__ uint32_t from_right(uint32_t word, uint32_t columns) {
  const uint32_t lane = threadIdx.x - own_column() + (threadIdx.x + columns) % kColumns;
  return __shfl_sync(kAllLanes, word, static_cast<int>(lane));
}

// A step finishes `b` last and the next needs it first. So `b` stays in its lane, and the shuffles
// of the other three overlap with the end of the step.
template <uint32_t kStep = 0>
__device__ __forceinline__ void mix(uint32_t& a, uint32_t& b, uint32_t& c, uint32_t& d,
                                    const LeafBlocks& blocks, uint32_t block) {
  const auto word = [&](uint32_t digits) { return blocks[digits >> 4 * own_column() & 15][block]; };
  a += b + word(kPicked<kStep, 0>);
  d = rotate_right(d ^ a, 16);
  c += d;
  b = rotate_right(b ^ c, 12);
  a += b + word(kPicked<kStep, 1>);
  const uint32_t next_a = from_right(a, kStep % 2 == 0 ? 3 : 1);
  d = rotate_right(d ^ a, 8);
  const uint32_t next_d = from_right(d, 2);
  c += d;
  const uint32_t next_c = from_right(c, kStep % 2 == 0 ? 1 : 3);
  b = rotate_right(b ^ c, 7);
  a = next_a;
  c = next_c;
  d = next_d;
  if constexpr (kStep + 1 < 2 * std::size(Blake2s::kSchedule)) {
    mix<kStep + 1>(a, b, c, d, blocks, block);
  }
}

// As Blake2s::node.
__device__ __forceinline__ ChainColumn start_node(uint32_t depth, uint32_t position) {
  constexpr uint32_t kDigestBytes = Blake2s::kDigestBytes;
  ChainColumn chain = initial_column();
  chain.low ^= of_own_column(kDigestBytes | kLeaves << 16 | 2 << 24, 0, position,
                             depth << 16 | kDigestBytes << 24);
  return chain;
}

__device__ __forceinline__ ChainColumn compress(ChainColumn chain, const LeafBlocks& blocks,
                                                uint32_t block, uint32_t hashed_bytes,
                                                bool is_last_block, bool is_last_node) {
  auto [a, b] = chain;
  auto [c, d] = initial_column();
  d ^= of_own_column(hashed_bytes, 0, is_last_block ? UINT32_MAX : 0,
                     is_last_block && is_last_node ? UINT32_MAX : 0);
  mix(a, b, c, d, blocks, block);
  return {chain.low ^ a ^ c, chain.high ^ b ^ d};
}

// The aligned words that cover a lane's bytes of one turn. Those that start at or after the
// member's end are not read.
class LaneInput {
 public:
  __device__ LaneInput(const uint8_t* bytes, int32_t turn, int32_t end)
      : at_(turn + static_cast<int32_t>(threadIdx.x) * kLaneBytes), end_(end) {
    const int32_t first = at_ & -4;
#pragma unroll
    for (int32_t i = 0; i <= static_cast<int32_t>(kLaneWords); ++i) {
      words_[i] =
          first + 4 * i < end ? *reinterpret_cast<const uint32_t*>(bytes + first + 4 * i) : 0;
    }
  }

  // With zeros after the member's end.
  __device__ void store(LeafBlocks& blocks) const {
    __syncwarp();  // every lane has read the turn before
#pragma unroll
    for (int32_t i = 0; i < static_cast<int32_t>(kLaneWords); ++i) {
      const int32_t valid_bytes = min(max(end_ - at_ - 4 * i, 0), 4);
      blocks[own_column() * kLaneWords + i][threadIdx.x / kColumns] =
          __funnelshift_r(words_[i], words_[i + 1], 8 * (at_ & 3)) &
          static_cast<uint32_t>((uint64_t{1} << 8 * valid_bytes) - 1);
    }
    __syncwarp();
  }

 private:
  int32_t at_, end_;
  uint32_t words_[kLaneWords + 1];
};

// In a turn each leaf takes one block. A leaf that has ended before the first drops the result.
__device__ __forceinline__ ChainColumn hash_leaf(const uint8_t* bytes, ByteRange range,
                                                 int32_t leaf, LeafBlocks& blocks) {
  constexpr int32_t kTurnBytes = kLeaves * kBlockBytes;
  ChainColumn chain = start_node(0, leaf);
  LaneInput(bytes, range.begin, range.end).store(blocks);
  uint32_t hashed_bytes = 0;
  int32_t turn = range.begin;
  do {
    // ptxas moves the loads of `next_input` most of the way down to their use, which leaves them
    // time only for a hit in the cache.
    const int32_t coming = turn + 4 * kTurnBytes + static_cast<int32_t>(threadIdx.x) * kLaneBytes;
    prefetch_to_l1(bytes + min(coming, range.end));
    const LaneInput next_input(bytes, turn + kTurnBytes, range.end);
    const int32_t left = range.end - turn - leaf * kBlockBytes;
    hashed_bytes += min(max(left, 0), kBlockBytes);
    const ChainColumn next =
        compress(chain, blocks, leaf, hashed_bytes, left <= kTurnBytes, leaf == kLeaves - 1);
    chain = left > 0 || turn == range.begin ? next : chain;
    next_input.store(blocks);
    turn += kTurnBytes;
  } while (turn < range.end);
  return chain;
}

__global__ void __launch_bounds__(kWarpSize)
    blake2sp_kernel(const uint8_t* __restrict__ bytes, HashTask* tasks) {
  __shared__ LeafBlocks blocks;
  HashTask& task = tasks[blockIdx.x];
  const auto leaf = static_cast<int32_t>(threadIdx.x / kColumns);
  const ChainColumn digest = hash_leaf(bytes, task.range, leaf, blocks);

  // The root has a block for each pair of leaves. Every leaf's lanes compute it.
  const uint32_t word = leaf % 2 * 2 * kColumns + own_column();
  blocks[word][leaf / 2] = digest.low;
  blocks[word + kColumns][leaf / 2] = digest.high;
  __syncwarp();
  ChainColumn root = start_node(1, 0);
#pragma unroll 1
  for (int32_t pair = 0; pair < kLeaves / 2; ++pair) {
    root = compress(root, blocks, pair, (pair + 1) * kBlockBytes, pair + 1 == kLeaves / 2, true);
  }
  if (leaf < 2) {
    task.digest[threadIdx.x] = leaf == 0 ? root.low : root.high;
  }
}

}  // namespace

cudaError_t compute_blake2sp(const SlabView& slab, HashTask* tasks, uint32_t count,
                             cudaStream_t stream) {
  return launch(blake2sp_kernel, count, kWarpSize, stream, slab.bytes, tasks);
}

cudaError_t load_blake2sp_kernels() {
  return load(blake2sp_kernel);
}

}  // namespace gunrar::gpu
