// What the count and the emit both do first: build a block's Huffman tables in shared memory and
// cut its bits into stretches.
#pragma once

#include <type_traits>

#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/symbols.cuh"

namespace gunrar::gpu {

// `Kernels::of<Codec, Distance>()` names one variant of a kernel. Distances of 64 bits take more
// registers, so they are used only where a dictionary needs them.
template <class Codec, class Kernels>
auto variant_for(bool wide_distances) {
  using Wide = std::conditional_t<Codec::kHasWideDistances, uint64_t, uint32_t>;
  return wide_distances ? Kernels::template of<Codec, Wide>()
                        : Kernels::template of<Codec, uint32_t>();
}

template <class Codec, class... Kernels>
cudaError_t load_variants() {
  return load(variant_for<Codec, Kernels>(false)..., variant_for<Codec, Kernels>(true)...);
}

// One warp fills all of a table but its lookup. Returns false if the lengths claim too many codes.
template <class Table>
__device__ __forceinline__ bool sort_symbols(Table& table, const uint8_t* lengths) {
  constexpr uint32_t kLengths = lz::kMaxCodeBits + 1;
  const uint32_t lane = threadIdx.x % kWarpSize;
  if (lane < kLengths) {
    table.limit[lane] = 0;
  }
  __syncwarp();
  for (uint32_t symbol = lane; symbol < Table::kSymbolCount; symbol += kWarpSize) {
    if (const uint32_t length = lengths[symbol]; length != 0) {
      atomicAdd(&table.limit[length], 1U);
    }
  }
  __syncwarp();

  // Lane n looks after the codes of n bits.
  const uint32_t count = lane < kLengths ? table.limit[lane] : 0;
  uint32_t limit = lane < kLengths ? count << (16 - lane) : 0;
  uint32_t end_rank = count;
  for (uint32_t step = 1; step < kLengths; step *= 2) {
    const uint32_t earlier_limit = __shfl_up_sync(kAllLanes, limit, step);
    const uint32_t earlier_ranks = __shfl_up_sync(kAllLanes, end_rank, step);
    limit += lane >= step ? earlier_limit : 0;
    end_rank += lane >= step ? earlier_ranks : 0;
  }
  if (lane < kLengths) {
    table.limit[lane] = limit;
    table.rank_base[lane] = end_rank - count;  // for now, the next free rank
  }
  __syncwarp();
#pragma unroll 1
  for (uint32_t first = 0; first < Table::kSymbolCount; first += kWarpSize) {
    const uint32_t symbol = first + lane;
    const uint32_t length = symbol < Table::kSymbolCount ? lengths[symbol] : 0;
    const uint32_t peers = __match_any_sync(kAllLanes, length);
    const uint32_t earlier_peers = __popc(peers & ((1U << lane) - 1));
    const uint32_t free_rank = table.rank_base[length];
    __syncwarp();
    if (length != 0) {
      table.sorted[free_rank + earlier_peers] = symbol;
      if (earlier_peers == 0) {
        table.rank_base[length] = free_rank + __popc(peers);
      }
    }
    __syncwarp();
  }
  if (lane < kLengths) {
    table.rank_base[lane] = end_rank - (limit >> (16 - lane));
  }
  return __shfl_sync(kAllLanes, limit, lz::kMaxCodeBits) <= Table::kCodeSpace;
}

template <class Table>
__device__ __forceinline__ void fill_lookup(Table& table) {
  for (uint32_t index = threadIdx.x; index < Table::kLookupSize; index += blockDim.x) {
    table.lookup[index] = table.lookup_entry(index);
  }
}

// The whole thread block calls this. Returns false, to all alike, if the block has no valid tables.
template <class Codec, class Tables>
__device__ __forceinline__ bool build_tables(const WaveView& wave, const BlockRecord& block,
                                             Tables& tables) {
  static_assert(Tables::kSymbols <= sizeof(TableSet::lengths));
  const uint8_t* lengths = Codec::lengths_of(wave, block);
  if (lengths == nullptr) {
    return false;
  }
  const uint32_t warp = threadIdx.x / kWarpSize;
  bool valid = true;
  if (warp == 0) {
    valid = sort_symbols(tables.main, lengths);
  }
  if (warp == blockDim.x / kWarpSize - 1) {
    Codec::for_each_side_table(tables, [&](auto& table, uint32_t first) {
      valid &= sort_symbols(table, lengths + first);
    });
  }
  if (__syncthreads_or(valid || !Codec::kHasStrictTables ? 0 : 1) != 0) {
    return false;
  }
  fill_lookup(tables.main);
  Codec::for_each_side_table(tables, [](auto& table, uint32_t /*first*/) { fill_lookup(table); });
  __syncthreads();
  return true;
}

// A stretch owns the symbols that start between its boundary and the next.
class Stretches {
 public:
  __device__ Stretches(uint32_t first_symbol_bit, const BlockRecord& block)
      : first_bit_(first_symbol_bit),
        end_bit_(block.end_bit),
        step_((end_bit_ - first_bit_ + block.stretches - 1) / block.stretches) {}

  __device__ uint32_t boundary(uint32_t stretch) const {
    return min(end_bit_, first_bit_ + stretch * step_);
  }

 private:
  uint32_t first_bit_, end_bit_, step_;
};

// Where a stretch's sequences are kept: in a column of its warp's rows, so that the lanes' loads
// and stores fall side by side.
class KeptColumn {
 public:
  __device__ KeptColumn(const WaveView& wave, const BlockRecord& block, uint32_t stretch)
      : rows_(block.kept_rows),
        width_(min(uint32_t{block.stretches}, kWarpSize)),
        first_(wave.kept +
               (block.first_kept + stretch / kWarpSize * kWarpSize * rows_ + stretch % kWarpSize)) {
  }

  __device__ uint32_t rows() const { return rows_; }
  __device__ KeptSequence& operator[](uint32_t row) const { return first_[row * width_]; }

 private:
  uint32_t rows_, width_;
  KeptSequence* first_;
};

}  // namespace gunrar::gpu
