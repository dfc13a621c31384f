// Finds where each stretch's first symbol starts and what the stretch does, and keeps its
// sequences.
//
// A thread guesses its start by decoding from a little earlier, since Huffman codes fall into step
// by themselves. The guess is then checked against where its neighbour really ended, and whoever
// was wrong goes again. The first thread is never wrong, so each round settles at least one more.
#include "cuda/kernels/block_setup.cuh"
#include "cuda/kernels/sequence_step.cuh"

namespace gunrar::gpu {
namespace {

struct Counts {
  uint32_t bytes = 0, sequences = 0, filters = 0, inherited_repeats = 0;
};

// Faults are left to the emit, which sees only what came from confirmed starts.
template <uint32_t kThreads, class Distance>
__device__ __forceinline__ uint32_t count_until(const rar5::Tables& tables,
                                                RingReader<kThreads> bits, uint32_t stop_bit,
                                                uint32_t end_bit, const KeptColumn& kept,
                                                rar5::RecentMatches<Distance>& recent,
                                                Counts& counts) {
  while (bits.bit_offset() < stop_bit) {
    const Sequence sequence = decode_sequence(tables, bits, stop_bit, end_bit, recent);
    if (counts.sequences < kept.rows()) {
      kept[counts.sequences] = sequence.packed();
    }
    const bool inherited = sequence.length == Recent::kInheritedLength;
    counts.inherited_repeats += inherited ? 1 : 0;
    counts.bytes += sequence.literal_count + (inherited ? 0 : sequence.length);
    counts.filters += sequence.has_filter() ? 1 : 0;
    ++counts.sequences;
  }
  return bits.bit_offset();
}

template <uint32_t kThreads>
__device__ __forceinline__ uint32_t skip_until(const rar5::Tables& tables,
                                               RingReader<kThreads> bits, uint32_t stop_bit) {
  auto unused_matches = rar5::RecentMatches<uint32_t>::inherited();
  while (bits.bit_offset() < stop_bit) {
    decode_sequence(tables, bits, stop_bit, UINT32_MAX, unused_matches);
  }
  return bits.bit_offset();
}

template <uint32_t kThreads>
struct Shared {
  rar5::Tables tables;
  typename RingReader<kThreads>::Storage rings;
  uint32_t end_bits[kThreads];
  uint32_t trial_end_bits[kThreads];
  uint32_t first_wrong;
};

// Codes of nearly equal length never fall into step, so a round settles just one stretch. But their
// symbols are short: the threads can try every likely start of the next few stretches at once, and
// then follow the true one through. Returns the thread's start, corrected if that reached it.
template <uint32_t kThreads>
__device__ __forceinline__ uint32_t try_likely_starts(Shared<kThreads>& shared, const uint4* lines,
                                                      const Stretches& stretches,
                                                      uint32_t first_stretch, bool wrong,
                                                      uint32_t start_bit) {
  constexpr uint32_t kTrials = rar5::kMaxCodeBits + 1;
  if (threadIdx.x == 0) {
    shared.first_wrong = blockDim.x;
  }
  __syncthreads();
  if (wrong) {
    atomicMin(&shared.first_wrong, threadIdx.x);
  }
  __syncthreads();
  const uint32_t first_wrong = shared.first_wrong;
  const uint32_t known_stretch = first_stretch + first_wrong;
  const uint32_t tried = known_stretch + threadIdx.x / kTrials;
  const uint32_t trial_bit = tried == known_stretch
                                 ? shared.end_bits[first_wrong - 1]
                                 : stretches.boundary(tried) + threadIdx.x % kTrials;
  shared.trial_end_bits[threadIdx.x] = skip_until<kThreads>(
      shared.tables, {shared.rings, lines, trial_bit}, stretches.boundary(tried + 1));
  __syncthreads();

  if (threadIdx.x <= first_wrong || threadIdx.x - first_wrong > blockDim.x / kTrials) {
    return start_bit;
  }
  uint32_t true_bit = shared.trial_end_bits[0];
  for (uint32_t step = 1; step < threadIdx.x - first_wrong; ++step) {
    const uint32_t trial = true_bit - stretches.boundary(known_stretch + step);
    if (trial >= kTrials) {
      return start_bit;
    }
    true_bit = shared.trial_end_bits[step * kTrials + trial];
  }
  return true_bit;
}

template <class Distance, uint32_t kThreads>
__global__ void __launch_bounds__(kThreads, decode_blocks_per_sm<Distance>(kThreads))
    count_kernel(const WaveView wave) {
  using Matches = rar5::RecentMatches<Distance>;
  __shared__ Shared<kThreads> shared;
  rar5::Tables& tables = shared.tables;
  auto& rings = shared.rings;
  uint32_t* end_bits = shared.end_bits;
  const BlockRecord block = wave.blocks[blockIdx.x];
  if (!is_own_block(wave, block)) {
    return;
  }
  const auto state_before = [&](uint32_t stretch) {
    return stretch == 0 && block.starts_stream ? Matches::at_stream_start() : Matches::inherited();
  };
  Effect* effects = wave.effects + 1 + block.first_stretch;
  if (!build_tables(wave, block, tables)) {
    for (uint32_t stretch = threadIdx.x; stretch < block.stretches; stretch += blockDim.x) {
      wave.stretches[block.first_stretch + stretch] = {0, StretchRecord::kUndecodable};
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
      start_bit = skip_until<kThreads>(tables, {rings, wave.lines, lead_bit}, boundary);
    }

    Matches recent;
    Counts counts;
    bool again = active;
    for (uint32_t round = 1;; ++round) {
      if (again) {
        recent = state_before(stretch);
        counts = {};
        end_bits[threadIdx.x] = count_until<kThreads>(
            tables, {rings, wave.lines, start_bit}, stretches.boundary(stretch + 1), block.end_bit,
            {wave, block, stretch}, recent, counts);
      }
      __syncthreads();
      again = active && threadIdx.x != 0 && end_bits[threadIdx.x - 1] != start_bit;
      start_bit = again ? end_bits[threadIdx.x - 1] : start_bit;
      confirmed_bit = end_bits[min(blockDim.x, block.stretches - first) - 1];
      // Also keeps the next writes of end_bits behind these reads.
      if (__syncthreads_or(again ? 1 : 0) == 0) {
        break;
      }
      if (round >= kPlainRounds) {
        const uint32_t guess = start_bit;
        start_bit = try_likely_starts(shared, wave.lines, stretches, first, again, guess);
        again |= active && start_bit != guess;
      }
    }
    if (active) {
      wave.stretches[block.first_stretch + stretch] = {start_bit, counts.sequences};
      effects[stretch] = {counts.bytes, blocks_for(counts.sequences, kTokenGroup) * kTokenGroup,
                          counts.filters, counts.inherited_repeats, recent.template as<uint64_t>()};
    }
  }
}

}  // namespace

cudaError_t count_stretches(const WaveView& wave, cudaStream_t stream) {
  const bool wide = wave.wide_distances;
  return launch_for_blocks(
      wide ? count_kernel<uint64_t, kMaxDecodeThreads> : count_kernel<uint32_t, kMaxDecodeThreads>,
      wide ? count_kernel<uint64_t, kWarpSize> : count_kernel<uint32_t, kWarpSize>,
      wave.block_count, stream, wave);
}

cudaError_t load_count_kernels() {
  return load(count_kernel<uint32_t, kMaxDecodeThreads>, count_kernel<uint32_t, kWarpSize>,
              count_kernel<uint64_t, kMaxDecodeThreads>, count_kernel<uint64_t, kWarpSize>);
}

}  // namespace gunrar::gpu
