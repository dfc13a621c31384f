// Turns tokens into bytes, by pointer jumping, in one pass.
//
// Each output byte has a cell: either the byte itself (below 256) or the place of an earlier byte
// that equals it. A thread block owns one tile. It expands its tokens to cells, follows the
// pointers that stay inside the tile in shared memory, and then follows the rest through the cells
// that the tiles running beside it publish. Sources that are already final are read as bytes and
// never get that far.
//
// Cells race on purpose. Every value that a cell ever holds is true, so any order gives the same
// bytes; publishing each hop only lets others skip it.
//
// Published cells live in a ring, with the parity of the lap in their top bit to tell a fresh cell
// from a stale one. A tile in group g starts once every group up to g - kGroupLag is complete, so
// its pointers stay within 2 * kGroupLag groups behind it while no tile runs kGroupLag groups
// ahead: a ring of 4 * kGroupLag groups is never overwritten under a reader. A tile waits only for
// earlier tiles, which the GPU has started before it, as CUB's scan also assumes.
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/memory_order.cuh"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {
namespace {

// A warp owns a span of consecutive rows, and lane i owns byte i of each row.
constexpr uint32_t kRows = kTileBytes / kResolveThreads;
constexpr int32_t kSpanBytes = kRows * kWarpSize;
constexpr int32_t kTileSize = kTileBytes;
constexpr uint32_t kFirstPointer = 256;
constexpr uint32_t kLapBit = 1U << 31;

// Before they hold cells, the tile's words hold marks: 0 to go on as before, a distance, or a byte.
constexpr uint32_t kByteMark = 1U << 31;
// From this far back a source is in the history whatever the position.
constexpr uint32_t kFarDistance = 2 * kMaxSlabBytes;

struct Arguments {
  const Token* tokens;
  const uint32_t* tile_tokens;
  uint32_t token_count;
  uint32_t size;
  uint8_t* bytes;
  // Where position 0 would be for each of the history's two pieces.
  const uint8_t* newer_history;
  const uint8_t* older_history;
  int64_t newer_history_start;
  int32_t near_history_start;  // the same, held to the range of near sources
  CellRing ring;
};

__device__ __forceinline__ uint32_t lap_bit(uint32_t pointer) {
  return pointer * (kLapBit / kRingCells) & kLapBit;
}

// One warp waits until the tile may start, and returns how many of the slab's bytes are final.
__device__ __forceinline__ int32_t await_final_bytes(const uint32_t* group_progress) {
  const auto first_group = static_cast<int32_t>(blockIdx.x / kGroupTiles - kWarpSize);
  const int32_t group = first_group + static_cast<int32_t>(threadIdx.x);
  while (true) {
    const bool complete = group < 0 || load_acquire(group_progress + group) == kGroupTiles;
    const uint32_t incomplete = __ballot_sync(kAllLanes, !complete);
    const int32_t leading = incomplete == 0 ? kWarpSize : __ffs(static_cast<int>(incomplete)) - 1;
    if (leading > static_cast<int32_t>(kWarpSize - kGroupLag)) {
      return (first_group + leading) * static_cast<int32_t>(kGroupTiles * kTileBytes);
    }
  }
}

// Marks a token's first byte in the tile, and the first byte of each span that it reaches into.
__device__ __forceinline__ void mark_token(const Arguments& args, const Token token,
                                           uint32_t* marks) {
  const uint32_t tile_start = blockIdx.x * kTileBytes;
  const int32_t start = token.offset_in_tile(tile_start);
  const int32_t begin = max(start, 0);
  const int32_t end = min(start + token.length(), kTileSize);
  if (token.top() == Token::kLiterals) {
#pragma unroll
    for (uint32_t i = 0; i < Token::kMaxLiterals; ++i) {
      if (const int32_t at = start + static_cast<int32_t>(i); at >= 0 && at < end) {
        marks[at] = kByteMark | (token.low >> (8 * i) & 0xff);
      }
    }
  } else if (GUNRAR_RARELY(token.top() != 0 || token.low >= kFarDistance)) {
    const int64_t shift = int64_t{tile_start} - (int64_t{token.top()} << 32 | token.low);
#pragma unroll 1
    for (int32_t at = begin; at < end; ++at) {
      const int64_t source = at + shift;
      marks[at] = kByteMark | (source >= args.newer_history_start ? args.newer_history
                                                                  : args.older_history)[source];
    }
  } else {
#pragma unroll 1
    for (int32_t at = begin; at < end; at = (at | (kSpanBytes - 1)) + 1) {
      marks[at] = token.low == 0 ? kByteMark : token.low;
    }
  }
}

// Gives each of the thread's bytes a cell, from the nearest mark at or before it.
__device__ __forceinline__ void expand_marks(const Arguments& args, const uint32_t* marks,
                                             int32_t first_byte, int32_t final_bytes,
                                             uint32_t (&cells)[kRows]) {
  const auto lane = static_cast<int32_t>(threadIdx.x % kWarpSize);
  const auto tile_start = static_cast<int32_t>(blockIdx.x * kTileBytes);
  const uint32_t lanes_up_to_mine = kAllLanes >> (kWarpSize - 1 - lane);
  int32_t last_marked = 0;
#pragma unroll
  for (uint32_t row = 0; row < kRows; ++row) {
    const int32_t at = first_byte + static_cast<int32_t>(row * kWarpSize);
    const int32_t row_last = at - lane + static_cast<int32_t>(kWarpSize - 1);
    const uint32_t marked = __ballot_sync(kAllLanes, marks[at] != 0);
    const uint32_t mine = marked & lanes_up_to_mine;
    const int32_t start = mine != 0 ? row_last - __clz(static_cast<int>(mine)) : last_marked;
    last_marked = marked != 0 ? row_last - __clz(static_cast<int>(marked)) : last_marked;

    const uint32_t mark = marks[start];
    // A match that overlaps itself repeats its first period; pointing there keeps chains short.
    uint32_t into = at - start;
    if (GUNRAR_RARELY(into >= mark)) {
      into %= mark;
    }
    const auto source = static_cast<int32_t>(tile_start + start + into - mark);
    const bool is_byte = mark >= kByteMark;
    const uint8_t* base = source >= 0                         ? args.bytes
                          : source >= args.near_history_start ? args.newer_history
                                                              : args.older_history;
    cells[row] = is_byte ? mark - kByteMark : source + args.ring.origin;
    if (!is_byte && source < final_bytes) {
      cells[row] = base[source];
    }
  }
}

__device__ __forceinline__ void follow_published_cells(const CellRing& ring, uint32_t own_pointer,
                                                       uint32_t (&cells)[kRows]) {
  uint32_t* own = ring.cells + own_pointer % kRingCells;
  const uint32_t own_lap = lap_bit(own_pointer);
  uint32_t any = 0;
#pragma unroll
  for (uint32_t row = 0; row < kRows; ++row) {
    store_relaxed(own + row * kWarpSize, cells[row] | own_lap);
    any |= cells[row];
  }
  while (any >= kFirstPointer) {
    uint32_t found[kRows];
#pragma unroll
    for (uint32_t row = 0; row < kRows; ++row) {
      found[row] = cells[row] >= kFirstPointer ? load_relaxed(ring.cells + cells[row] % kRingCells)
                                               : kLapBit;
    }
    any = 0;
#pragma unroll
    for (uint32_t row = 0; row < kRows; ++row) {
      // A finished byte has no lap bit, so it takes what it "found" for stale as well.
      if (const uint32_t cell = found[row] ^ lap_bit(cells[row]); cell < kLapBit) {
        cells[row] = cell;
        store_relaxed(own + row * kWarpSize, cell | own_lap);
      }
      any |= cells[row];
    }
  }
}

__global__ void __launch_bounds__(kResolveThreads, kResolveBlocksPerSm)
    resolve_kernel(const __grid_constant__ Arguments args) {
  __shared__ uint32_t tile[kTileBytes];
  __shared__ int32_t final_bytes;
  const uint32_t tile_start = blockIdx.x * kTileBytes;
  const auto first_byte =
      static_cast<int32_t>(threadIdx.x / kWarpSize * kSpanBytes + threadIdx.x % kWarpSize);
  const uint32_t first_token = args.tile_tokens[blockIdx.x];
  const uint32_t end_token =
      blockIdx.x + 1 < gridDim.x ? args.tile_tokens[blockIdx.x + 1] + 1 : args.token_count;

  // The last tile is padded with zeros.
#pragma unroll
  for (uint32_t row = 0; row < kRows; ++row) {
    const uint32_t at = first_byte + row * kWarpSize;
    tile[at] = tile_start + at < args.size ? 0 : kByteMark;
  }
  __syncthreads();
  for (uint32_t token = first_token + threadIdx.x; token < end_token; token += kResolveThreads) {
    mark_token(args, args.tokens[token], tile);
  }
  if (threadIdx.x < kWarpSize) {
    const int32_t bytes = await_final_bytes(args.ring.group_progress);
    if (threadIdx.x == 0) {
      final_bytes = bytes;
    }
  }
  __syncthreads();

  uint32_t cells[kRows];
  expand_marks(args, tile, first_byte, final_bytes, cells);
  __syncwarp();  // a warp reads only its own span's marks
#pragma unroll
  for (uint32_t row = 0; row < kRows; ++row) {
    tile[first_byte + row * kWarpSize] = cells[row];
  }
  __syncthreads();

  // A volatile access to shared memory is a relaxed atomic one.
  volatile uint32_t* racing = tile;
  const uint32_t tile_pointer = args.ring.origin + tile_start;
#pragma unroll
  for (uint32_t row = 0; row < kRows; ++row) {
    while (cells[row] >= tile_pointer) {
      cells[row] = racing[cells[row] - tile_pointer];
      racing[first_byte + row * kWarpSize] = cells[row];
    }
  }
  follow_published_cells(args.ring, tile_pointer + first_byte, cells);

#pragma unroll
  for (uint32_t row = 0; row < kRows; ++row) {
    args.bytes[tile_start + first_byte + row * kWarpSize] = cells[row];
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    increment_release(args.ring.group_progress + blockIdx.x / kGroupTiles);
  }
}

}  // namespace

cudaError_t resolve_matches(const SlabView& slab, const HistoryView& history, CellRing& ring,
                            cudaStream_t stream) {
  const uint32_t tiles = blocks_for(slab.size, kTileBytes);
  const auto head = static_cast<int64_t>(history.head);
  const auto newest = reinterpret_cast<uintptr_t>(history.bytes) + history.head;
  const Arguments args{slab.tokens,
                       slab.tile_tokens,
                       slab.token_count,
                       slab.size,
                       slab.bytes,
                       reinterpret_cast<const uint8_t*>(newest),
                       reinterpret_cast<const uint8_t*>(newest + history.capacity),
                       -head,
                       static_cast<int32_t>(-std::min<int64_t>(head, kFarDistance)),
                       ring};
  cudaError_t error = cudaMemsetAsync(ring.group_progress, 0,
                                      blocks_for(tiles, kGroupTiles) * sizeof(uint32_t), stream);
  if (error == cudaSuccess) {
    error = launch(resolve_kernel, tiles, kResolveThreads, stream, args);
  }
  if (error == cudaSuccess) {
    // The ring runs on from slab to slab, so it never needs clearing.
    ring.origin = CellRing::kFirstOrigin + (ring.origin + tiles * kTileBytes) % (2 * kRingCells);
  }
  return error;
}

}  // namespace gunrar::gpu
