// Reads the code lengths at the head of each block that has them: one thread per block.
#include "codec/rar5/bit_reader.hpp"
#include "codec/rar5/tables.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {
namespace {

// The work is serial and branchy, so few threads share a warp.
constexpr uint32_t kThreads = 8;

__global__ void __launch_bounds__(kThreads) table_sets_kernel(const WaveView wave) {
  __shared__ rar5::LevelCode level_codes[kThreads];
  const uint32_t index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= wave.block_count || wave.blocks[index].table_set != index + 1) {
    return;
  }
  const BlockRecord block = wave.blocks[index];
  TableSet& set = wave.table_sets[index + 1];
  rar5::WordBitReader bits(wave.words, block.first_bit);
  const bool valid = rar5::read_code_lengths(bits, block.end_bit, block.rar70,
                                             level_codes[threadIdx.x], set.lengths);
  set.header_bits = valid ? bits.bit_offset() - block.first_bit : 0;
}

}  // namespace

cudaError_t read_table_sets(const WaveView& wave, cudaStream_t stream) {
  return launch(table_sets_kernel, blocks_for(wave.block_count, kThreads), kThreads, stream, wave);
}

}  // namespace gunrar::gpu
