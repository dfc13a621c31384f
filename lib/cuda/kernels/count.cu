// Finds where each stretch's first symbol starts, and what the stretch does.
//
// A thread guesses its start by decoding from a little earlier, since Huffman codes fall into step
// by themselves. The guess is then checked against where its neighbour really ended, and whoever
// was wrong goes again. The first thread is never wrong, so each round settles at least one more.
#include "codec/rar5/bit_reader.hpp"
#include "codec/rar5/symbol_step.hpp"
#include "cuda/kernels/block_setup.cuh"
#include "cuda/kernels/launch.cuh"

namespace gunrar::gpu {
namespace {

// Faults are left to the emit, which runs only from confirmed starts.
struct IgnoringSink {
  __device__ void literal(uint32_t /*byte*/) {}
  __device__ void match(uint64_t /*distance*/, uint32_t /*length*/) {}
  __device__ void filter(const rar5::FilterCode& /*code*/) {}
  __device__ void fault() {}
};

struct CountingSink {
  uint32_t bytes = 0, tokens = 0, filters = 0, inherited_repeats = 0;
  uint32_t literal_run = 0;

  __device__ void literal(uint32_t /*byte*/) {
    tokens += literal_run++ % Token::kMaxLiterals == 0 ? 1 : 0;
    ++bytes;
  }
  __device__ void match(uint64_t /*distance*/, uint32_t length) {
    const bool inherited = length == Recent::kInheritedLength;
    inherited_repeats += inherited ? 1 : 0;
    bytes += inherited ? 0 : length;
    ++tokens;
    literal_run = 0;
  }
  __device__ void filter(const rar5::FilterCode& /*code*/) {
    ++filters;
    literal_run = 0;
  }
  __device__ void fault() {}
};

template <class Distance, class Sink>
__device__ __forceinline__ uint32_t decode_until(const rar5::Tables& tables, const uint32_t* words,
                                                 uint32_t start_bit, uint32_t stop_bit,
                                                 uint32_t end_bit,
                                                 rar5::RecentMatches<Distance>& recent,
                                                 Sink& sink) {
  rar5::WordBitReader bits(words, start_bit);
  while (bits.bit_offset() < stop_bit) {
    rar5::decode_symbol(tables, bits, end_bit, recent, sink);
  }
  return bits.bit_offset();
}

template <class Distance>
__global__ void __launch_bounds__(kMaxDecodeThreads, kDecodeBlocksPerSm)
    count_kernel(const WaveView wave) {
  using Matches = rar5::RecentMatches<Distance>;
  __shared__ rar5::Tables tables;
  __shared__ uint32_t end_bits[kMaxDecodeThreads];
  const BlockRecord block = wave.blocks[blockIdx.x];
  const auto state_before = [&](uint32_t stretch) {
    return stretch == 0 && block.starts_stream ? Matches::at_stream_start() : Matches::inherited();
  };
  Effect* effects = wave.effects + 1 + block.first_stretch;
  if (!build_tables(wave, block, tables)) {
    for (uint32_t stretch = threadIdx.x; stretch < block.stretches; stretch += blockDim.x) {
      effects[stretch] = {0, 0, 0, 0, state_before(stretch).template as<uint64_t>()};
    }
    return;
  }

  const Stretches stretches(wave, block, blockIdx.x);
  uint32_t confirmed_bit = stretches.boundary(0);
  for (uint32_t first = 0; first < block.stretches; first += blockDim.x) {
    const uint32_t stretch = first + threadIdx.x;
    const bool active = stretch < block.stretches;
    uint32_t start_bit = confirmed_bit;
    if (active && threadIdx.x != 0) {
      const uint32_t boundary = stretches.boundary(stretch);
      const uint32_t lead_bit = max(confirmed_bit, boundary - min(boundary, kLeadBits));
      Matches unused = Matches::inherited();
      IgnoringSink sink;
      start_bit = decode_until(tables, wave.words, lead_bit, boundary, UINT32_MAX, unused, sink);
    }

    Matches recent;
    CountingSink sink;
    for (bool again = active;;) {
      if (again) {
        recent = state_before(stretch);
        sink = {};
        end_bits[threadIdx.x] =
            decode_until(tables, wave.words, start_bit, stretches.boundary(stretch + 1),
                         block.end_bit, recent, sink);
      }
      __syncthreads();
      again = active && threadIdx.x != 0 && end_bits[threadIdx.x - 1] != start_bit;
      start_bit = again ? end_bits[threadIdx.x - 1] : start_bit;
      confirmed_bit = end_bits[min(blockDim.x, block.stretches - first) - 1];
      // Also keeps the next writes of end_bits behind these reads.
      if (__syncthreads_or(again ? 1 : 0) == 0) {
        break;
      }
    }
    if (active) {
      wave.first_bits[block.first_stretch + stretch] = start_bit;
      effects[stretch] = {sink.bytes, sink.tokens, sink.filters, sink.inherited_repeats,
                          recent.template as<uint64_t>()};
    }
  }
}

}  // namespace

cudaError_t count_stretches(const WaveView& wave, cudaStream_t stream) {
  return launch(wave.wide_distances ? count_kernel<uint64_t> : count_kernel<uint32_t>,
                wave.block_count, wave.threads_per_block, stream, wave);
}

}  // namespace gunrar::gpu
