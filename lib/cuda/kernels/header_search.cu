// Looks for the headers of RAR 2.9's blocks at every byte of a wave. docs/rar29.md has the method.
#include "codec/rar29/header_marks.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/ring_reader.cuh"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {
namespace {

constexpr uint32_t kSieveThreads = 8 * kWarpSize;
constexpr uint32_t kLaneBytes = kSearchSpanBytes / kWarpSize;
static_assert(kLaneBytes <= 64, "a lane keeps a bit for each of its bytes");

// One warp for each span. Its candidates get places side by side, in rising order, so that the
// host has nothing to sort. Where there are far more than real data has, the later ones are lost.
__global__ void __launch_bounds__(kSieveThreads) sieve_kernel(const SearchView search) {
  const uint32_t thread = blockIdx.x * kSieveThreads + threadIdx.x;
  const uint32_t lane = thread % kWarpSize;
  const uint32_t begin = thread * kLaneBytes;
  const auto* bytes = reinterpret_cast<const uint8_t*>(search.lines);
  uint64_t passed = 0;
  uint32_t count = 0;
  for (uint32_t at = begin; at < min(begin + kLaneBytes, search.size); ++at) {
    if (rar29::has_typical_level_code(bytes + at)) {
      passed |= uint64_t{1} << (at - begin);
      ++count;
    }
  }

  uint32_t end = count;
  for (uint32_t step = 1; step < kWarpSize; step *= 2) {
    const uint32_t earlier = __shfl_up_sync(kAllLanes, end, step);
    end += lane >= step ? earlier : 0;
  }
  uint32_t first = 0;
  uint32_t kept = min(end, kMaxSpanCandidates);
  if (lane == kWarpSize - 1 && thread / kWarpSize < search.span_count()) {
    first = kept == 0 ? 0 : min(atomicAdd(search.candidate_count, kept), kMaxWaveCandidates);
    kept = min(kept, kMaxWaveCandidates - first);
    search.spans[thread / kWarpSize] = {static_cast<uint16_t>(first), static_cast<uint16_t>(kept)};
  }
  first = __shfl_sync(kAllLanes, first, kWarpSize - 1);
  kept = __shfl_sync(kAllLanes, kept, kWarpSize - 1);
  for (uint32_t at = begin, rank = end - count; passed != 0 && rank < kept; ++at, passed >>= 1) {
    if ((passed & 1) != 0) {
      search.candidates[first + rank++] = at;
    }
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
    search.is_likely[index] = is_likely;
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

}  // namespace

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
  return load(sieve_kernel, read_kernel);
}

}  // namespace gunrar::gpu
