// Reads the code lengths at the head of each block that has them: one thread per block.
#include "codec/rar5/tables.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/ring_reader.cuh"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {
namespace {

// The work is serial and branchy, so threads share a warp only as far as there are too many warps.
constexpr uint32_t kMaxThreads = 32;
constexpr uint32_t kWantedWarps = 400;

__global__ void __launch_bounds__(kMaxThreads) table_sets_kernel(const WaveView wave) {
  __shared__ rar5::LevelCode level_codes[kMaxThreads];
  __shared__ RingReader<kMaxThreads>::Storage rings;
  const uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= wave.block_count || wave.blocks[index].table_set != index + 1) {
    return;
  }
  const BlockRecord block = wave.blocks[index];
  TableSet& set = wave.table_sets[index + 1];
  RingReader<kMaxThreads> bits(rings, wave.lines, block.first_bit);
  const bool valid = rar5::read_code_lengths(bits, block.end_bit, block.rar70,
                                             level_codes[threadIdx.x], set.lengths);
  set.header_bits = valid ? bits.bit_offset() - block.first_bit : 0;
}

}  // namespace

cudaError_t read_table_sets(const WaveView& wave, cudaStream_t stream) {
  const uint32_t threads = std::min(wave.block_count / kWantedWarps + 1, kMaxThreads);
  return launch(table_sets_kernel, blocks_for(wave.block_count, threads), threads, stream, wave);
}

}  // namespace gunrar::gpu
