// The uses of the concatenation copy.
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/stages.hpp"
#include "gunrar/concat_copy.cuh"

namespace gunrar::gpu {
namespace {

constexpr uint32_t kThreads = 256;
constexpr uint32_t kShareBytes = 16 * 1024;

__global__ void __launch_bounds__(kThreads)
    copy_kernel(uint8_t* to, const uint8_t* from, size_t size) {
  const size_t begin = size_t{blockIdx.x} * kShareBytes;
  block_copy(to + begin, from + begin, size - begin < kShareBytes ? size - begin : kShareBytes);
}

__global__ void __launch_bounds__(kThreads)
    short_runs_kernel(const __grid_constant__ ShortRuns list) {
  const ShortRuns::Run& run = list.runs[blockIdx.x];
  block_copy(run.to, run.from, run.size);
}

}  // namespace

cudaError_t copy_run(void* to, const void* from, size_t size, cudaStream_t stream) {
  return launch(copy_kernel, blocks_for(size, kShareBytes), kThreads, stream,
                static_cast<uint8_t*>(to), static_cast<const uint8_t*>(from), size);
}

cudaError_t copy_short_runs(const ShortRuns& list, cudaStream_t stream) {
  return launch(short_runs_kernel, list.count, kThreads, stream, list);
}

static_assert(sizeof(CopyRun) == sizeof(GatherRun) &&
              offsetof(CopyRun, to) == offsetof(GatherRun, to) &&
              offsetof(CopyRun, end) == offsetof(GatherRun, end));

cudaError_t gather_runs(const CopyRun* runs, uint32_t count, uint64_t total_bytes,
                        cudaStream_t stream) {
  return gather(reinterpret_cast<const GatherRun*>(runs), count, total_bytes, stream);
}

cudaError_t load_gather_kernels() {
  return load(copy_kernel, short_runs_kernel,
              concat_detail::gather_kernel<concat_detail::kGatherThreads>);
}

}  // namespace gunrar::gpu
