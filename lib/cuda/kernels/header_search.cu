// Looks for the headers of RAR 2.9's blocks at every byte of a wave. docs/rar29.md has the method.
#include <cstddef>

#include "codec/rar29/header_marks.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/ring_reader.cuh"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {
namespace {

constexpr uint32_t kSieveThreads = 8 * kWarpSize;
constexpr uint32_t kRows = kSearchSpanBytes / kWarpSize;
static_assert(kRows == 64, "a lane keeps a bit for each row");
constexpr uint32_t kLengthWords = sizeof(rar29::Lengths) / 4;
constexpr uint32_t kCollectThreads = blocks_for(kLengthWords, kWarpSize) * kWarpSize;
static_assert(sizeof(rar29::Lengths) % 4 == 0 && offsetof(rar29::BlockHeader, changes) % 4 == 0);

// One warp for each span, which it takes in rows of a byte for each lane. The span's candidates get
// places side by side, in rising order, so that the host has nothing to sort. Where there are far
// more than real data has, the later ones are lost.
__global__ void __launch_bounds__(kSieveThreads) sieve_kernel(const SearchView search) {
  const uint32_t span = (blockIdx.x * kSieveThreads + threadIdx.x) / kWarpSize;
  const uint32_t lane = threadIdx.x % kWarpSize;
  if (span >= search.span_count()) {
    return;
  }
  const auto place_in = [&](uint32_t row) {
    return span * kSearchSpanBytes + row * kWarpSize + lane;
  };
  const auto* bytes = reinterpret_cast<const uint8_t*>(search.lines);
  uint64_t passed = 0;
#pragma unroll 1
  for (uint32_t row = 0; row < kRows; ++row) {
    if (place_in(row) < search.size && rar29::has_typical_level_code(bytes + place_in(row))) {
      passed |= uint64_t{1} << row;
    }
  }

  // The lane with the same number as a candidate's rank keeps its place.
  uint32_t count = 0;
  uint32_t own_place = 0;
  for (uint32_t first_row = 0; first_row < kRows; first_row += 32) {
    const auto own_rows = static_cast<uint32_t>(passed >> first_row);
    for (uint32_t rows = __reduce_or_sync(kAllLanes, own_rows); rows != 0; rows &= rows - 1) {
      const uint32_t row = __ffs(static_cast<int>(rows)) - 1;
      for (uint32_t lanes = __ballot_sync(kAllLanes, (own_rows >> row & 1) != 0); lanes != 0;
           lanes &= lanes - 1) {
        if (count++ == lane) {
          own_place = place_in(first_row + row) - lane + __ffs(static_cast<int>(lanes)) - 1;
        }
      }
    }
  }
  static_assert(kMaxSpanCandidates <= kWarpSize);
  count = min(count, kMaxSpanCandidates);
  uint32_t first = lane == 0 && count != 0 ? atomicAdd(search.candidate_count, count) : 0;
  first = min(__shfl_sync(kAllLanes, first, 0), kMaxWaveCandidates);
  count = min(count, kMaxWaveCandidates - first);
  if (lane < count) {
    search.candidates[first + lane] = own_place;
  }
  if (lane == 0) {
    search.spans[span] = {static_cast<uint16_t>(first), static_cast<uint16_t>(count)};
  }
}

// One thread for each candidate.
__global__ void __launch_bounds__(kWarpSize) read_kernel(const SearchView search) {
  __shared__ rar29::LevelCode codes[kWarpSize];
  __shared__ rar29::BlockHeader headers[kWarpSize];
  __shared__ RingReader<kWarpSize>::Storage rings;
  const uint32_t first = blockIdx.x * kWarpSize;
  const uint32_t count = min(*search.candidate_count, kMaxWaveCandidates);
  if (first >= count) {
    return;
  }
  const uint32_t index = first + threadIdx.x;
  bool is_likely = false;
  if (index < count) {
    RingReader<kWarpSize> bits(rings, search.lines, search.candidates[index] * 8);
    is_likely =
        rar29::read_if_likely(bits, search.size * 8, codes[threadIdx.x], headers[threadIdx.x]);
    const rar29::BlockHeader& header = headers[threadIdx.x];
    search.verdicts[index] =
        is_likely ? SearchView::Verdict{header.offset,
                                        static_cast<uint16_t>(header.end_bit - header.offset * 8),
                                        true, header.is_relative}
                  : SearchView::Verdict{};
  }
  __syncwarp();

  // The warp sends one header at a time, so that it crosses PCIe in whole lines.
  for (uint32_t left = __ballot_sync(kAllLanes, is_likely); left != 0; left &= left - 1) {
    const uint32_t lane = __ffs(static_cast<int>(left)) - 1;
    const auto* from = reinterpret_cast<const uint32_t*>(&headers[lane]);
    auto* to = reinterpret_cast<uint32_t*>(&search.headers[first + lane]);
    for (uint32_t word = threadIdx.x; word < sizeof(rar29::BlockHeader) / 4; word += kWarpSize) {
      to[word] = from[word];
    }
  }
}

// One thread for each word.
__global__ void __launch_bounds__(kCollectThreads)
    collect_kernel(const rar29::Lengths* const* sources, rar29::Lengths* on_device,
                   rar29::Lengths* on_host) {
  const rar29::Lengths* source = sources[blockIdx.x];
  if (threadIdx.x < kLengthWords) {
    const uint32_t word = reinterpret_cast<const uint32_t*>(source)[threadIdx.x];
    reinterpret_cast<uint32_t*>(on_device + blockIdx.x)[threadIdx.x] = word;
    reinterpret_cast<uint32_t*>(on_host + blockIdx.x)[threadIdx.x] = word;
  }
}

}  // namespace

cudaError_t collect_lengths(const rar29::Lengths* const* sources, uint32_t count,
                            rar29::Lengths* on_device, rar29::Lengths* on_host,
                            cudaStream_t stream) {
  return launch(collect_kernel, count, kCollectThreads, stream, sources, on_device, on_host);
}

cudaError_t search_headers(const SearchView& search, cudaStream_t stream) {
  cudaError_t error = cudaMemsetAsync(search.candidate_count, 0, sizeof(uint32_t), stream);
  if (error == cudaSuccess) {
    error = launch(sieve_kernel, blocks_for(search.span_count() * kWarpSize, kSieveThreads),
                   kSieveThreads, stream, search);
  }
  const uint32_t most = std::min(search.span_count() * kMaxSpanCandidates, kMaxWaveCandidates);
  return error != cudaSuccess
             ? error
             : launch(read_kernel, blocks_for(most, kWarpSize), kWarpSize, stream, search);
}

cudaError_t load_header_search_kernels() {
  return load(sieve_kernel, read_kernel, collect_kernel);
}

}  // namespace gunrar::gpu
