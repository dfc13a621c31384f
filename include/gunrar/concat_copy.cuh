// The concatenation copy: moves runs of any length between any two device addresses at close to the
// speed of an aligned copy. Header-only; it does not need libgunrar.
//
//   destination   | narrow head | 16-byte words ... | narrow tail |
//
// No byte outside a run is read or written, so adjacent runs may be written at once and buffers
// need no padding. A run's source and destination must not overlap.
#ifndef GUNRAR_CONCAT_COPY_CUH
#define GUNRAR_CONCAT_COPY_CUH

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

namespace gunrar {

// One run of a gather. `end` is the sum of the sizes of this run and all before it, which lets any
// warp find its share of the work. To concatenate, point `to` at the base plus the previous `end`.
struct GatherRun {
  const void* from;
  void* to;
  uint64_t end;
};

namespace concat_detail {

constexpr unsigned kWarpSize = 32;
constexpr unsigned kAllLanes = 0xffffffff;
constexpr unsigned kWordBytes = sizeof(uint4);
// The body starts on a sector, the unit in which the GPU writes to memory.
constexpr unsigned kSectorBytes = 32;
constexpr unsigned kWordsInFlight = 4;
constexpr unsigned kEdgeBytesInFlight = 2;
constexpr unsigned kGatherThreads = 128;
// Up to this size, a lane copies a run alone while the other lanes copy others.
constexpr unsigned kLaneRunBytes = 16;

// The 16 bytes that start 4 * kSkippedInts + bit_shift / 8 bytes into the pair.
template <unsigned kSkippedInts>
__device__ __forceinline__ uint4 realign(const uint4& low, const uint4& high, unsigned bit_shift) {
  const uint32_t ints[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  return {__funnelshift_r(ints[kSkippedInts], ints[kSkippedInts + 1], bit_shift),
          __funnelshift_r(ints[kSkippedInts + 1], ints[kSkippedInts + 2], bit_shift),
          __funnelshift_r(ints[kSkippedInts + 2], ints[kSkippedInts + 3], bit_shift),
          __funnelshift_r(ints[kSkippedInts + 3], ints[kSkippedInts + 4], bit_shift)};
}

// Consecutive threads take consecutive words, and each loads several before it stores any.
template <class LoadWord>
__device__ __forceinline__ void store_words(uint4* to, size_t count, unsigned rank,
                                            unsigned threads, LoadWord load_word) {
#pragma unroll 1
  for (size_t word = rank; word < count; word += kWordsInFlight * threads) {
    uint4 values[kWordsInFlight] = {};
#pragma unroll
    for (unsigned i = 0; i < kWordsInFlight; ++i) {
      if (word + i * threads < count) {
        values[i] = load_word(word + i * threads);
      }
    }
#pragma unroll
    for (unsigned i = 0; i < kWordsInFlight; ++i) {
      if (word + i * threads < count) {
        to[word + i * threads] = values[i];
      }
    }
  }
}

template <unsigned kSkippedInts>
__device__ __forceinline__ void copy_shifted_words(uint4* to, const uint4* from, size_t count,
                                                   unsigned bit_shift, unsigned rank,
                                                   unsigned threads) {
  store_words(to, count, rank, threads, [&](size_t word) {
    const uint4 low = from[word];
    const uint4 high = from[word + 1];
    return realign<kSkippedInts>(low, high, bit_shift);
  });
}

__device__ __forceinline__ void copy_bytes(uint8_t* to, const uint8_t* from, unsigned size,
                                           unsigned rank, unsigned threads) {
#pragma unroll 1
  for (unsigned byte = rank; byte < size; byte += threads) {
    to[byte] = from[byte];
  }
}

__device__ __forceinline__ void copy(void* destination, const void* source, size_t size,
                                     unsigned rank, unsigned threads) {
  auto* to = static_cast<uint8_t*>(destination);
  const auto* from = static_cast<const uint8_t*>(source);
  if (size < 3 * kSectorBytes) {
    return copy_bytes(to, from, static_cast<unsigned>(size), rank, threads);
  }
  unsigned head = (0 - reinterpret_cast<uintptr_t>(to)) % kSectorBytes;
  const unsigned shift = reinterpret_cast<uintptr_t>(from + head) % kWordBytes;
  // A shifted word is built from two source words, and both must lie inside the run.
  head += head < shift ? kSectorBytes : 0;
  const size_t words = (size - head - (kWordBytes - shift) % kWordBytes) / kWordBytes;
  const size_t body_bytes = words * kWordBytes;

  // The edges are loaded now and stored last, so that the body does not wait for them.
  const auto edge_bytes = static_cast<unsigned>(size - body_bytes);
  const auto edge_place = [&](unsigned byte) { return byte < head ? byte : byte + body_bytes; };
  uint8_t edges[kEdgeBytesInFlight] = {};
#pragma unroll
  for (unsigned i = 0; i < kEdgeBytesInFlight; ++i) {
    if (rank + i * threads < edge_bytes) {
      edges[i] = from[edge_place(rank + i * threads)];
    }
  }

  auto* word_to = reinterpret_cast<uint4*>(to + head);
  const auto* word_from = reinterpret_cast<const uint4*>(from + head - shift);
  const unsigned bit_shift = shift % 4 * 8;
  if (shift == 0) {
    store_words(word_to, words, rank, threads, [&](size_t word) { return word_from[word]; });
  } else if (shift < 4) {
    copy_shifted_words<0>(word_to, word_from, words, bit_shift, rank, threads);
  } else if (shift < 8) {
    copy_shifted_words<1>(word_to, word_from, words, bit_shift, rank, threads);
  } else if (shift < 12) {
    copy_shifted_words<2>(word_to, word_from, words, bit_shift, rank, threads);
  } else {
    copy_shifted_words<3>(word_to, word_from, words, bit_shift, rank, threads);
  }

#pragma unroll
  for (unsigned i = 0; i < kEdgeBytesInFlight; ++i) {
    if (rank + i * threads < edge_bytes) {
      to[edge_place(rank + i * threads)] = edges[i];
    }
  }
#pragma unroll 1
  for (unsigned byte = rank + kEdgeBytesInFlight * threads; byte < edge_bytes; byte += threads) {
    to[edge_place(byte)] = from[edge_place(byte)];
  }
}

// The first run that ends after `position`, by a search in which each lane probes one place.
__device__ __forceinline__ size_t find_run(const GatherRun* runs, size_t count, uint64_t position,
                                           unsigned lane) {
  size_t first = 0;
  while (count > 1) {
    const size_t step = (count + kWarpSize - 1) / kWarpSize;
    const size_t probe = (lane + 1) * step;
    const bool before = probe < count && runs[first + probe - 1].end <= position;
    const size_t skipped = __popc(__ballot_sync(kAllLanes, before)) * step;
    first += skipped;
    count = count - skipped < step ? count - skipped : step;
  }
  return first;
}

// Each warp owns one slice of the runs laid end to end, so long and short runs balance alike.
template <unsigned kThreads>
__global__ void __launch_bounds__(kThreads)
    gather_kernel(const GatherRun* runs, size_t count, uint64_t total_bytes, unsigned slice_bytes) {
  const unsigned lane = threadIdx.x % kWarpSize;
  const uint64_t warp = uint64_t{blockIdx.x} * (kThreads / kWarpSize) + threadIdx.x / kWarpSize;
  const uint64_t slice_begin = warp * slice_bytes;
  const uint64_t slice_end = slice_begin + slice_bytes;
  if (slice_begin >= total_bytes) {
    return;
  }
  for (size_t first = find_run(runs, count, slice_begin, lane); first < count; first += kWarpSize) {
    const size_t index = first + lane;
    uintptr_t from = 0;
    uintptr_t to = 0;
    unsigned size = 0;
    bool ends_slice = true;
    if (index < count) {
      const GatherRun run = runs[index];
      const uint64_t run_begin = index == 0 ? 0 : runs[index - 1].end;
      const uint64_t begin = run_begin > slice_begin ? run_begin : slice_begin;
      const uint64_t end = run.end < slice_end ? run.end : slice_end;
      from = reinterpret_cast<uintptr_t>(run.from) + (begin - run_begin);
      to = reinterpret_cast<uintptr_t>(run.to) + (begin - run_begin);
      size = end > begin ? static_cast<unsigned>(end - begin) : 0;
      ends_slice = run.end >= slice_end;
    }
    if (size <= kLaneRunBytes) {
      copy_bytes(reinterpret_cast<uint8_t*>(to), reinterpret_cast<const uint8_t*>(from), size, 0,
                 1);
    }
    for (unsigned left = __ballot_sync(kAllLanes, size > kLaneRunBytes); left != 0;
         left &= left - 1) {
      const int owner = __ffs(static_cast<int>(left)) - 1;
      const uintptr_t owner_to = __shfl_sync(kAllLanes, to, owner);
      const uintptr_t owner_from = __shfl_sync(kAllLanes, from, owner);
      const unsigned owner_size = __shfl_sync(kAllLanes, size, owner);
      copy(reinterpret_cast<void*>(owner_to), reinterpret_cast<const void*>(owner_from), owner_size,
           lane, kWarpSize);
    }
    if (__ballot_sync(kAllLanes, ends_slice) != 0) {
      return;
    }
  }
}

__device__ __forceinline__ unsigned rank_in_block() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

}  // namespace concat_detail

// All 32 threads of a warp call this with the same arguments. It does not synchronise them.
__device__ __forceinline__ void warp_copy(void* to, const void* from, size_t size) {
  namespace detail = concat_detail;
  detail::copy(to, from, size, detail::rank_in_block() % detail::kWarpSize, detail::kWarpSize);
}

// All threads of a block call this with the same arguments. It does not synchronise them.
__device__ __forceinline__ void block_copy(void* to, const void* from, size_t size) {
  concat_detail::copy(to, from, size, concat_detail::rank_in_block(),
                      blockDim.x * blockDim.y * blockDim.z);
}

// Queues the copying of `count` runs, which are listed in device memory. `total_bytes` is the last
// run's `end`. Runs may be empty.
inline cudaError_t gather(const GatherRun* runs, size_t count, uint64_t total_bytes,
                          cudaStream_t stream = nullptr) {
  namespace detail = concat_detail;
  if (count == 0 || total_bytes == 0) {
    return cudaSuccess;
  }
  // Slices shrink until there are enough to fill a large GPU.
  constexpr uint64_t kWantedWarps = 16384;
  unsigned slice_bytes = 8192;
  while (slice_bytes > 512 && total_bytes / slice_bytes < kWantedWarps) {
    slice_bytes /= 2;
  }
  const uint64_t block_bytes = uint64_t{slice_bytes} * (detail::kGatherThreads / detail::kWarpSize);
  cudaLaunchConfig_t launch{};
  launch.gridDim = dim3(static_cast<unsigned>((total_bytes + block_bytes - 1) / block_bytes));
  launch.blockDim = dim3(detail::kGatherThreads);
  launch.stream = stream;
  return cudaLaunchKernelEx(&launch, detail::gather_kernel<detail::kGatherThreads>, runs, count,
                            total_bytes, slice_bytes);
}

}  // namespace gunrar

#endif  // GUNRAR_CONCAT_COPY_CUH
