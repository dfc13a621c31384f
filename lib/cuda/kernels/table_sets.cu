// Reads the code lengths at the head of each block that has them: one thread per block.
#include "codec/rar5/tables.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/ring_reader.cuh"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {
namespace {

constexpr uint32_t kThreads = 64;

__global__ void __launch_bounds__(kThreads) table_sets_kernel(const WaveView wave) {
  __shared__ rar5::LevelCode level_codes[kThreads];
  __shared__ RingReader<kThreads>::Storage rings;
  const uint32_t index = blockIdx.x * kThreads + threadIdx.x;
  const BlockRecord block = wave.blocks[min(index, wave.block_count - 1)];
  const bool has_tables = block.codec != BlockCodec::kRar29 && block.table_set == index + 1;
  rar5::LevelCode& level = level_codes[threadIdx.x];
  RingReader<kThreads> bits(rings, wave.lines, block.first_bit);
  const bool has_level_code = has_tables && rar5::read_level_code(bits, block.end_bit, level);
  // Threads that left those loops apart would stay apart through the long one.
  __syncwarp();
  if (has_tables) {
    TableSet& set = wave.table_sets[index + 1];
    const bool valid = has_level_code && rar5::read_symbol_lengths(
                                             bits, block.end_bit, block.codec == BlockCodec::kRar70,
                                             level, set.lengths);
    set.header_bits = valid ? bits.bit_offset() - block.first_bit : 0;
  }
}

}  // namespace

cudaError_t read_table_sets(const WaveView& wave, cudaStream_t stream) {
  return launch(table_sets_kernel, wave.has_rar5 ? blocks_for(wave.block_count, kThreads) : 0,
                kThreads, stream, wave);
}

cudaError_t load_table_sets_kernels() {
  return load(table_sets_kernel);
}

}  // namespace gunrar::gpu
