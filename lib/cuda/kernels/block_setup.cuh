// What the count and the emit both do first: build a block's Huffman tables in shared memory and
// cut its bits into stretches.
#pragma once

#include "cuda/kernels/codecs.cuh"
#include "cuda/kernels/launch.cuh"

namespace gunrar::gpu {

// `Kernels::of<Codec, Distance, kThreads>()` names one variant of a kernel. This calls
// `use(kernel, threads)` for each that `wave` needs: by codec, for long blocks and, if they go
// apart, for short ones. Each is launched with a thread block for every RAR block, and leaves at
// once those that are not its own.
template <class Kernels, class Use>
cudaError_t for_each_variant(const WaveView& wave, Use use) {
  cudaError_t error = cudaSuccess;
  const auto use_both = [&](auto for_long, auto for_short) {
    error = error != cudaSuccess ? error : use(for_long, kMaxDecodeThreads);
    error = error != cudaSuccess || !wave.short_blocks_apart ? error : use(for_short, kWarpSize);
  };
  if (wave.has_rar5 && wave.wide_distances) {
    use_both(Kernels::template of<Rar5, uint64_t, kMaxDecodeThreads>(),
             Kernels::template of<Rar5, uint64_t, kWarpSize>());
  } else if (wave.has_rar5) {
    use_both(Kernels::template of<Rar5, uint32_t, kMaxDecodeThreads>(),
             Kernels::template of<Rar5, uint32_t, kWarpSize>());
  }
  if (wave.has_rar29) {
    use_both(Kernels::template of<Rar29, uint32_t, kMaxDecodeThreads>(),
             Kernels::template of<Rar29, uint32_t, kWarpSize>());
  }
  return error;
}

template <class Kernels>
cudaError_t load_variants() {
  const auto load_one = [](auto kernel, uint32_t /*threads*/) { return load(kernel); };
  WaveView wave{};
  wave.short_blocks_apart = true;
  wave.has_rar5 = true;
  const cudaError_t error = for_each_variant<Kernels>(wave, load_one);
  wave.wide_distances = true;
  wave.has_rar29 = true;
  return error != cudaSuccess ? error : for_each_variant<Kernels>(wave, load_one);
}

template <class Codec>
__device__ __forceinline__ bool is_own_block(const WaveView& wave, const BlockRecord& block) {
  return Codec::owns(block) &&
         (wave.short_blocks_apart && block.stretches <= kWarpSize) == (blockDim.x == kWarpSize);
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
    valid &= sort_symbols(tables.distance, lengths + Tables::kDistanceAt);
    valid &= sort_symbols(tables.low_bits, lengths + Tables::kLowBitsAt);
    valid &= sort_symbols(tables.length, lengths + Tables::kLengthAt);
  }
  if (__syncthreads_or(valid || !Codec::kHasStrictTables ? 0 : 1) != 0) {
    return false;
  }
  fill_lookup(tables.main);
  fill_lookup(tables.distance);
  fill_lookup(tables.low_bits);
  fill_lookup(tables.length);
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
