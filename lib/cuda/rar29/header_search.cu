// Looks for the headers of RAR 2.9's blocks at every byte of a wave. docs/rar29.md has the method.
#include <cstddef>

#include "codec/rar29/header_marks.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/ring_reader.cuh"
#include "cuda/rar29/rar29_kernels.hpp"

namespace gunrar::gpu {
namespace {

constexpr uint32_t kSieveThreads = 8 * kWarpSize;
constexpr uint32_t kLinePlaces = sizeof(uint4);
constexpr uint32_t kLanePlaces = kSearchSpanBytes / kWarpSize;
static_assert(kLanePlaces == 64, "a lane keeps a bit for each of its places");
constexpr uint32_t kLengthWords = sizeof(rar29::Lengths) / 4;
constexpr uint32_t kCollectThreads = blocks_for(kLengthWords, kWarpSize) * kWarpSize;
static_assert(sizeof(rar29::Lengths) % 4 == 0 && offsetof(rar29::BlockHeader, changes) % 4 == 0);

// A bit for each place in the line that may have a typical level code. This is the CPU's first
// test, which block_finder.cpp explains: the shares of a place's fields add up to exactly the
// whole. The places have most of their fields in common, so all take their sums from one running
// total.
__device__ __forceinline__ uint32_t sift_line(const uint4* line) {
  constexpr uint32_t kLeastFields = 5;
  constexpr uint32_t kFields = 2 * (kLinePlaces - 1) + rar29::kLevelSymbols;
  constexpr uint32_t kReversed = 0x0123;
  const uint4 own = line[0];
  const uint4 next = line[1];
  const uint32_t words[] = {own.x, own.y, own.z, own.w, next.x, next.y, next.z, next.w};
  uint32_t total_before[kFields + 1] = {};
  bool follows_escape = false;
#pragma unroll
  for (uint32_t field = 0; field < kFields; ++field) {
    // The fields start two bits into a byte.
    const uint32_t eight_fields = __funnelshift_l(__byte_perm(words[field / 8 + 1], 0, kReversed),
                                                  __byte_perm(words[field / 8], 0, kReversed), 2);
    const uint32_t value = eight_fields >> (28 - 4 * (field % 8)) & 15;
    const uint32_t share = (rar29::kWholeLevelCode >> value) % rar29::kWholeLevelCode;
    total_before[field + 1] = total_before[field] + (follows_escape ? 0 : share);
    follows_escape = value == rar29::kLevelEscape;
  }
  uint32_t places = 0;
#pragma unroll
  for (uint32_t place = 0; place < kLinePlaces; ++place) {
    const uint32_t wanted = total_before[2 * place] + rar29::kWholeLevelCode;
    bool adds_up = false;
#pragma unroll
    for (uint32_t fields = kLeastFields; fields <= rar29::kLevelSymbols; ++fields) {
      adds_up |= total_before[2 * place + fields] == wanted;
    }
    places |= (adds_up ? 1U : 0U) << place;
  }
  return places;
}

// One warp for each span, of which each lane takes a piece. The span's candidates get places side
// by side, in rising order, so that the host has nothing to sort. Where there are far more than
// real data has, the later ones are lost.
__global__ void __launch_bounds__(kSieveThreads) sieve_kernel(const SearchView search) {
  const uint32_t span = (blockIdx.x * kSieveThreads + threadIdx.x) / kWarpSize;
  const uint32_t lane = threadIdx.x % kWarpSize;
  if (span >= search.span_count()) {
    return;
  }
  const uint32_t start = span * kSearchSpanBytes + lane * kLanePlaces;
  uint64_t passed = 0;
#pragma unroll 1
  for (uint32_t at = 0; at < kLanePlaces && start + at < search.size; at += kLinePlaces) {
    passed |= uint64_t{sift_line(search.lines + (start + at) / kLinePlaces)} << at;
  }
  const auto lowest_place = [start](uint64_t places) {
    return start + __ffsll(static_cast<long long>(places)) - 1;
  };
  const auto* bytes = reinterpret_cast<const uint8_t*>(search.lines);
  uint32_t own_count = 0;
  for (uint64_t left = passed; left != 0; left &= left - 1) {
    const uint32_t place = lowest_place(left);
    if (place < search.size && rar29::has_typical_level_code(bytes + place)) {
      ++own_count;
    } else {
      passed &= ~(left & -left);
    }
  }

  uint32_t end_rank = own_count;
  for (uint32_t step = 1; step < kWarpSize; step *= 2) {
    const uint32_t earlier = __shfl_up_sync(kAllLanes, end_rank, step);
    end_rank += lane >= step ? earlier : 0;
  }
  uint32_t count = min(__shfl_sync(kAllLanes, end_rank, kWarpSize - 1), kMaxSpanCandidates);
  uint32_t first = lane == 0 && count != 0 ? atomicAdd(search.candidate_count, count) : 0;
  first = min(__shfl_sync(kAllLanes, first, 0), kMaxWaveCandidates);
  count = min(count, kMaxWaveCandidates - first);
  for (uint32_t rank = end_rank - own_count; passed != 0 && rank < count; passed &= passed - 1) {
    search.candidates[first + rank++] = lowest_place(passed);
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

// One thread block for each table set, and one thread for each word of it.
__global__ void __launch_bounds__(kCollectThreads)
    collect_kernel(const rar29::Lengths* const* sources, TableSet* sets) {
  const rar29::Lengths* source = sources[blockIdx.x];
  if (threadIdx.x < kLengthWords) {
    reinterpret_cast<uint32_t*>(sets[blockIdx.x].lengths)[threadIdx.x] =
        reinterpret_cast<const uint32_t*>(source)[threadIdx.x];
  }
}

}  // namespace

cudaError_t collect_lengths(const rar29::Lengths* const* sources, uint32_t count, TableSet* sets,
                            cudaStream_t stream) {
  return launch(collect_kernel, count, kCollectThreads, stream, sources, sets);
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
