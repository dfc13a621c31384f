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

// From this far back a source is in the history whatever the position.
constexpr uint32_t kFarDistance = 2 * kMaxSlabBytes;
static_assert(CellRing::kFirstOrigin >= kFarDistance + kFirstPointer &&
              CellRing::kFirstOrigin % (2 * kRingCells) == 0 &&
              CellRing::kFirstOrigin + 2 * kRingCells + kMaxSlabBytes < kLapBit);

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
  uint32_t history_reach;      // no tile from this position on reads the history
  CellRing ring;
};

__device__ __forceinline__ uint32_t lap_bit(uint32_t pointer) {
  return pointer * (kLapBit / kRingCells) & kLapBit;
}

// One warp waits until the tile may start, and returns how many of the slab's bytes are final.
__device__ __forceinline__ int32_t await_final_bytes(const uint32_t* group_progress) {
  const auto first_group = static_cast<int32_t>(blockIdx.x / kGroupTiles - kWarpSize);
  const int32_t group = first_group + static_cast<int32_t>(threadIdx.x % kWarpSize);
  while (true) {
    const bool complete = group < 0 || load_acquire(group_progress + group) == kGroupTiles;
    const uint32_t incomplete = __ballot_sync(kAllLanes, !complete);
    const int32_t leading = incomplete == 0 ? kWarpSize : __ffs(static_cast<int>(incomplete)) - 1;
    if (leading > static_cast<int32_t>(kWarpSize - kGroupLag)) {
      return (first_group + leading) * static_cast<int32_t>(kGroupTiles * kTileBytes);
    }
  }
}

__device__ __forceinline__ uint32_t tile_pointer(const Arguments& args) {
  return args.ring.origin + blockIdx.x * kTileBytes;
}

// Before they hold cells, the tile's words hold marks. A cell is its byte's own pointer less the
// nearest mark at or before it, so a match is one mark: its distance.
__device__ __forceinline__ void mark_byte(const Arguments& args, uint32_t* marks, int32_t at,
                                          uint32_t byte) {
  marks[at] = tile_pointer(args) + at - byte;
}

__device__ __forceinline__ void mark_token(const Arguments& args, const Token token,
                                           uint32_t* marks) {
  const uint32_t tile_start = blockIdx.x * kTileBytes;
  const auto literals_start = static_cast<int32_t>(token.position - tile_start);
  const int32_t match_start = literals_start + token.literal_count();
#pragma unroll
  for (uint32_t i = 0; i < Token::kMaxLiterals; ++i) {
    if (const int32_t at = literals_start + static_cast<int32_t>(i);
        at < match_start && static_cast<uint32_t>(at) < kTileBytes) {
      mark_byte(args, marks, at, token.literals >> (8 * i) & 0xff);
    }
  }
  const int32_t begin = max(match_start, 0);
  const int32_t end = min(match_start + token.length(), kTileSize);
  if (GUNRAR_RARELY(token.distance_high() != 0 || token.distance_low - 1 >= kFarDistance - 1)) {
    const int64_t distance = int64_t{token.distance_high()} << 32 | token.distance_low;
#pragma unroll 1
    for (int32_t at = begin; at < end; ++at) {
      const int64_t source = int64_t{tile_start} + at - distance;
      const uint8_t* history =
          source >= args.newer_history_start ? args.newer_history : args.older_history;
      mark_byte(args, marks, at, distance == 0 ? 0 : history[source]);
    }
  } else {
    // Each span needs a mark of its own. A match that overlaps itself also gets one wherever twice
    // the distance becomes as true, which keeps its chains short.
    auto distance = static_cast<int32_t>(token.distance_low);
    int32_t doubles_at = begin + distance;
#pragma unroll 1
    for (int32_t at = begin; at < end; at = min((at | (kSpanBytes - 1)) + 1, doubles_at)) {
      if (at == doubles_at) {
        distance *= 2;
        doubles_at += distance;
      }
      marks[at] = distance;
    }
  }
}

// Gives each of the thread's bytes a cell, reading the sources that are final.
template <bool kReadsHistory>
__device__ __forceinline__ void expand_marks(const Arguments& args, const uint32_t* marks,
                                             uint32_t first_byte, int32_t final_bytes,
                                             uint32_t (&cells)[kRows]) {
  const uint32_t lanes_up_to_mine = kAllLanes >> (kWarpSize - 1 - threadIdx.x % kWarpSize);
  const uint32_t first_pointer = tile_pointer(args) + first_byte;
  const uint32_t final_pointers = args.ring.origin + final_bytes - kFirstPointer;
  uint32_t last_mark = 0;
#pragma unroll
  for (uint32_t row = 0; row < kRows; ++row) {
    const uint32_t own_mark = marks[first_byte + row * kWarpSize];
    const uint32_t marked = __ballot_sync(kAllLanes, own_mark != 0) & lanes_up_to_mine;
    const uint32_t nearest = __shfl_sync(kAllLanes, own_mark, 31 - __clz(static_cast<int>(marked)));
    const uint32_t mark = marked != 0 ? nearest : last_mark;
    last_mark = __shfl_sync(kAllLanes, mark, kWarpSize - 1);

    cells[row] = first_pointer + row * kWarpSize - mark;
    const auto source = static_cast<int32_t>(cells[row] - args.ring.origin);
    auto base = reinterpret_cast<uintptr_t>(args.bytes);
    if (kReadsHistory) {
      // Masks, because the compiler turns a choice among three pointers into branches.
      const auto newer = reinterpret_cast<uintptr_t>(args.newer_history);
      const auto older = reinterpret_cast<uintptr_t>(args.older_history);
      base += (newer - base) & int64_t{source >> 31};
      base += (older - newer) & int64_t{(source - args.near_history_start) >> 31};
    }
    load_byte_if(cells[row] - kFirstPointer < final_pointers,
                 reinterpret_cast<const uint8_t*>(base + source), cells[row]);
  }
}

// Both chases vote on every round. A loop that threads leave one by one would split the warp for
// the rest of the kernel, since the compiler must assume that a thread may be waiting for another.
__device__ __forceinline__ void follow_cells_in_tile(volatile uint32_t* tile,
                                                     uint32_t first_pointer, uint32_t first_byte,
                                                     uint32_t (&cells)[kRows]) {
  // A volatile access to shared memory is a relaxed atomic one.
  while (true) {
    uint32_t latest = 0;
#pragma unroll
    for (uint32_t row = 0; row < kRows; ++row) {
      latest = max(latest, cells[row]);
    }
    if (__ballot_sync(kAllLanes, latest >= first_pointer) == 0) {
      return;
    }
    // A few rows at a time: enough loads in flight, and later rows profit from the earlier.
    constexpr uint32_t kRowsAtOnce = 4;
#pragma unroll
    for (uint32_t first = 0; first < kRows; first += kRowsAtOnce) {
#pragma unroll
      for (uint32_t row = first; row < first + kRowsAtOnce; ++row) {
        if (cells[row] >= first_pointer) {
          cells[row] = tile[cells[row] - first_pointer];
        }
      }
#pragma unroll
      for (uint32_t row = first; row < first + kRowsAtOnce; ++row) {
        tile[first_byte + row * kWarpSize] = cells[row];
      }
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
    store_relaxed_if(true, own + row * kWarpSize, cells[row] | own_lap);
    any |= cells[row];
  }
  while (__ballot_sync(kAllLanes, any >= kFirstPointer) != 0) {
    uint32_t found[kRows];
#pragma unroll
    for (uint32_t row = 0; row < kRows; ++row) {
      // A finished byte has no lap bit, so it takes this for stale.
      found[row] = kLapBit;
      load_relaxed_if(cells[row] >= kFirstPointer, ring.cells + cells[row] % kRingCells,
                      found[row]);
    }
    any = 0;
#pragma unroll
    for (uint32_t row = 0; row < kRows; ++row) {
      const uint32_t cell = found[row] ^ lap_bit(cells[row]);
      // A fresh cell is always the smaller, being an earlier place or a byte.
      cells[row] = min(cells[row], cell);
      store_relaxed_if(cell < kLapBit, own + row * kWarpSize, cell | own_lap);
      any |= cells[row];
    }
  }
}

__global__ void __launch_bounds__(kResolveThreads, kResolveBlocksPerSm)
    resolve_kernel(const __grid_constant__ Arguments args) {
  alignas(uint4) __shared__ uint32_t tile[kTileBytes];
  __shared__ int32_t final_bytes;
  const uint32_t tile_start = blockIdx.x * kTileBytes;
  const uint32_t first_byte = threadIdx.x / kWarpSize * kSpanBytes + threadIdx.x % kWarpSize;
  const uint32_t end_token =
      blockIdx.x + 1 < gridDim.x ? args.tile_tokens[blockIdx.x + 1] + 1 : args.token_count;
  // Each token is loaded while the one before is marked.
  uint32_t next_token = args.tile_tokens[blockIdx.x] + threadIdx.x;
  Token token = args.tokens[min(next_token, end_token - 1)];

#pragma unroll
  for (uint32_t word = 0; word < kRows / 4; ++word) {
    reinterpret_cast<uint4*>(tile)[word * kResolveThreads + threadIdx.x] = {0, 0, 0, 0};
  }
  __syncthreads();
  while (next_token < end_token) {
    const Token current = token;
    next_token += kResolveThreads;
    token = args.tokens[min(next_token, end_token - 1)];
    mark_token(args, current, tile);
  }
  // The last tile is padded with zeros.
  for (uint32_t at = args.size - tile_start + threadIdx.x; at < kTileBytes; at += kResolveThreads) {
    mark_byte(args, tile, static_cast<int32_t>(at), 0);
  }
  // The last warp has the fewest tokens.
  if (threadIdx.x >= kResolveThreads - kWarpSize) {
    const int32_t bytes = await_final_bytes(args.ring.group_progress);
    if (threadIdx.x % kWarpSize == 0) {
      final_bytes = bytes;
    }
  }
  __syncthreads();

  uint32_t cells[kRows];
  if (tile_start < args.history_reach) {
    expand_marks<true>(args, tile, first_byte, final_bytes, cells);
  } else {
    expand_marks<false>(args, tile, first_byte, final_bytes, cells);
  }
#pragma unroll
  for (uint32_t row = 0; row < kRows; ++row) {
    tile[first_byte + row * kWarpSize] = cells[row];
  }
  __syncthreads();
  follow_cells_in_tile(tile, tile_pointer(args), first_byte, cells);
  follow_published_cells(args.ring, tile_pointer(args) + first_byte, cells);

  uint8_t* bytes = args.bytes + tile_start + first_byte;
#pragma unroll
  for (uint32_t row = 0; row < kRows; ++row) {
    bytes[row * kWarpSize] = cells[row];
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    increment_release(args.ring.group_progress + blockIdx.x / kGroupTiles);
  }
}

}  // namespace

cudaError_t resolve_matches(const SlabView& slab, const HistoryView& history, CellRing& ring,
                            bool yields, cudaStream_t stream) {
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
                       static_cast<uint32_t>(std::min<uint64_t>(history.reach, kMaxSlabBytes)),
                       ring};
  cudaError_t error = cudaMemsetAsync(ring.group_progress, 0,
                                      blocks_for(tiles, kGroupTiles) * sizeof(uint32_t), stream);
  if (error == cudaSuccess) {
    error = launch(resolve_kernel, tiles, kResolveThreads, {stream, yields}, args);
  }
  if (error == cudaSuccess) {
    // The ring runs on from slab to slab, so it never needs clearing.
    ring.origin = CellRing::kFirstOrigin + (ring.origin + tiles * kTileBytes) % (2 * kRingCells);
  }
  return error;
}

}  // namespace gunrar::gpu
