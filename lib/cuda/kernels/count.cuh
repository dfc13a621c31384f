// Finds where each stretch's first symbol starts and what the stretch does, and keeps its
// sequences.
//
// A thread guesses its start by decoding from a little earlier, since Huffman codes fall into step
// by themselves. The guess is then checked against where its neighbour really ended, and whoever
// was wrong goes again. The first thread is never wrong, so each round settles at least one more.
#pragma once

#include "cuda/kernels/block_end.cuh"
#include "cuda/kernels/raw_blocks.cuh"

namespace gunrar::gpu {

// What a thread has found out about its stretch.
template <class Codec, class Distance>
struct StretchCount {
  lz::RecentMatches<Distance> recent;
  typename Codec::Context context;
  uint32_t bytes = 0, sequences = 0, filters = 0, inherited_repeats = 0;
  Stop stop = {};
};

// Returns the position after the stretch. Faults are left to the emit, which sees only what came
// from confirmed starts.
template <class Codec, class Distance>
__device__ __forceinline__ uint32_t count_until(const typename Codec::Tables& tables,
                                                typename Codec::Reader bits, uint32_t stop_bit,
                                                uint32_t end_bit, const KeptColumn& kept,
                                                StretchCount<Codec, Distance>& counted) {
  while (bits.bit_offset() < stop_bit) {
    const Sequence sequence =
        decode_sequence<Codec>(tables, bits, stop_bit, end_bit, counted.recent, counted.context);
    if (counted.sequences < kept.rows()) {
      kept[counted.sequences] = sequence.packed();
    }
    const bool inherited = sequence.length == Recent::kInheritedLength;
    counted.inherited_repeats += inherited ? 1 : 0;
    counted.bytes += sequence.literal_count + (inherited ? 0 : sequence.length);
    counted.filters += sequence.has_filter() ? 1 : 0;
    ++counted.sequences;
    // If this thread is in step, the block ends here. If not, it will decode its stretch again.
    if (GUNRAR_RARELY(sequence.stopped.has_happened())) {
      counted.stop = sequence.stopped;
      return stop_bit;
    }
  }
  return Codec::position_of(bits.bit_offset(), counted.context);
}

template <class Codec>
struct CountShared {
  // Decodes from `position` to `stop_bit` only to learn the position there. It goes past stops.
  __device__ __forceinline__ uint32_t skip(const WaveView& wave, const BlockRecord& block,
                                           uint32_t position, uint32_t stop_bit) {
    typename Codec::Reader bits(rings, wave.lines, Codec::bit_of(position));
    auto unused_matches = lz::RecentMatches<uint32_t>::inherited();
    typename Codec::Context context = Codec::context_at(block, position, 0);
    // A codec that finds its ends may seek, and so could pass the wave's padding. Any other is
    // spared the comparison.
    const uint32_t end_bit = Codec::kFindsEnds ? block.end_bit : UINT32_MAX;
    while (bits.bit_offset() < stop_bit) {
      decode_sequence<Codec>(tables, bits, stop_bit, end_bit, unused_matches, context);
    }
    return Codec::position_of(bits.bit_offset(), context);
  }

  // For BlockKind::kAfterCut: the last bit up to the cut at which a symbol seems to start.
  __device__ __forceinline__ uint32_t guess_first_symbol(const WaveView& wave,
                                                         const BlockRecord& block) {
    const uint32_t cut_bit = block.first_bit;
    typename Codec::Reader bits(rings, wave.lines, cut_bit - min(cut_bit, kCutLeadBits));
    auto unused_matches = lz::RecentMatches<uint32_t>::inherited();
    typename Codec::Context context = Codec::first_context(block);
    while (bits.bit_offset() < cut_bit) {
      const Stop stop =
          decode_sequence<Codec>(tables, bits, cut_bit, cut_bit, unused_matches, context).stopped;
      if (stop.has_happened() && stop.ending() == BlockEnd::kNoEnding) {
        return stop.bit();
      }
    }
    return cut_bit;
  }

  typename Codec::Tables tables;
  typename Codec::Reader::Storage rings;
  uint32_t ends[kDecodeThreads];
  uint32_t trial_ends[kDecodeThreads];
  uint32_t first_wrong;
  EndFinder end_finder;
  typename Codec::Relay relay;
};

// Codes of nearly equal length never fall into step, so a round settles just one stretch. But their
// symbols are short: the threads can try every likely start of the next few stretches at once, and
// then follow the true one through. Returns the thread's start, corrected if that reached it.
template <class Codec>
__device__ __forceinline__ uint32_t
try_likely_starts(CountShared<Codec>& shared, const WaveView& wave, const BlockRecord& block,
                  const Stretches& stretches, uint32_t first_stretch, bool wrong, uint32_t start) {
  constexpr uint32_t kTrials = lz::kMaxCodeBits + 1;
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
  const uint32_t trial_start = tried == known_stretch
                                   ? shared.ends[first_wrong - 1]
                                   : stretches.boundary(tried) + threadIdx.x % kTrials;
  shared.trial_ends[threadIdx.x] =
      shared.skip(wave, block, trial_start, stretches.boundary(tried + 1));
  __syncthreads();

  if (threadIdx.x <= first_wrong || threadIdx.x - first_wrong > blockDim.x / kTrials) {
    return start;
  }
  uint32_t true_start = shared.trial_ends[0];
  for (uint32_t step = 1; step < threadIdx.x - first_wrong; ++step) {
    const uint32_t trial = true_start - stretches.boundary(known_stretch + step);
    if (trial >= kTrials) {
      return start;
    }
    true_start = shared.trial_ends[step * kTrials + trial];
  }
  return true_start;
}

template <class Codec, class Distance>
__global__ void __launch_bounds__(kDecodeThreads, decode_blocks_per_sm<Codec, Distance>())
    count_kernel(const WaveView wave) {
  using Matches = lz::RecentMatches<Distance>;
  __shared__ CountShared<Codec> shared;
  const uint32_t block_index = blockIdx.x;
  const BlockRecord block = wave.blocks[block_index];
  if (block.is_counted) {
    return;
  }
  const auto state_before = [&](uint32_t stretch) {
    return stretch == 0 && block.starts_stream ? Matches::at_stream_start() : Matches::inherited();
  };
  Effect* effects = wave.effects + 1 + block.first_result;
  const auto leave_empty = [&](uint32_t stretch, uint16_t sequences) {
    wave.stretches[block.first_result + stretch] = {0, sequences, 0};
    effects[stretch] = {0, 0, 0, 0, state_before(stretch).template as<uint64_t>()};
  };
  if (Codec::kHasBlockKinds && block.kind == BlockKind::kRaw) {
    const RawStretches raw(block);
    for (uint32_t stretch = threadIdx.x; stretch < block.stretches; stretch += blockDim.x) {
      wave.stretches[block.first_result + stretch] = {8 * raw.first_byte(stretch), 1, 0};
      effects[stretch] = {raw.size(stretch), kTokenGroup, 0, 0,
                          state_before(stretch).template as<uint64_t>()};
    }
    if (threadIdx.x == 0) {
      wave.block_ends[block_index] = {block.end_bit, block.context, BlockEnd::kNoEnding, 0};
    }
    return;
  }
  if (!build_tables<Codec>(wave, block, shared.tables)) {
    for (uint32_t stretch = threadIdx.x; stretch < block.stretches; stretch += blockDim.x) {
      leave_empty(stretch, StretchRecord::kUndecodable);
    }
    if (Codec::kFindsEnds && threadIdx.x == 0) {
      wave.block_ends[block_index] = {block.first_bit, block.context, BlockEnd::kNoEnding, 0};
    }
    return;
  }

  const Stretches stretches(Codec::first_symbol_bit(wave, block, block_index), block);
  uint32_t confirmed = Codec::position_of(stretches.boundary(0), Codec::first_context(block));
  uint8_t early_bits = 0;
  if (Codec::kHasBlockKinds && block.kind == BlockKind::kAfterCut && threadIdx.x == 0) {
    // The other threads need only a place to fall into step from.
    confirmed = shared.guess_first_symbol(wave, block);
    early_bits = static_cast<uint8_t>(block.first_bit - confirmed);
  }
  shared.relay.start(block);
  if constexpr (Codec::kFindsEnds) {
    shared.end_finder.start(block);
  }
  for (uint32_t first = 0; first < block.stretches; first += blockDim.x) {
    const uint32_t stretch = first + threadIdx.x;
    const uint32_t last_thread = min(blockDim.x, block.stretches - first) - 1;
    const bool active = threadIdx.x <= last_thread;
    if constexpr (Codec::kFindsEnds) {
      if (shared.end_finder.has_stopped()) {
        if (active) {
          leave_empty(stretch, 0);
        }
        continue;
      }
    }
    uint32_t inherited = shared.relay.first_assumption();
    uint32_t start = confirmed;
    if (active && threadIdx.x != 0) {
      const uint32_t boundary = stretches.boundary(stretch);
      const uint32_t lead_bit = boundary - min(boundary, kLeadBits);
      start = shared.skip(wave, block, lead_bit > Codec::bit_of(confirmed) ? lead_bit : confirmed,
                          boundary);
    }

    StretchCount<Codec, Distance> counted{Matches::inherited(), Codec::first_context(block)};
    bool again = active;
    for (uint32_t round = 1;; ++round) {
      if (again) {
        counted = {state_before(stretch), Codec::context_at(block, start, inherited)};
        shared.ends[threadIdx.x] = count_until(
            shared.tables, {shared.rings, wave.lines, Codec::bit_of(start)},
            stretches.boundary(stretch + 1), block.end_bit, {wave, block, stretch}, counted);
      }
      __syncthreads();
      again = active && threadIdx.x != 0 && shared.ends[threadIdx.x - 1] != start;
      start = again ? shared.ends[threadIdx.x - 1] : start;
      confirmed = shared.ends[last_thread];
      // Also keeps the next writes of `ends` behind these reads.
      if (__syncthreads_or(again ? 1 : 0) == 0) {
        // What is inherited changes no position, so one more round is enough to get it right.
        if (shared.relay.correct(counted.context, inherited, again)) {
          continue;
        }
        break;
      }
      if (round >= kPlainRounds) {
        const uint32_t guess = start;
        start = try_likely_starts(shared, wave, block, stretches, first, again, guess);
        again |= active && start != guess;
      }
    }

    uint32_t last_counted = last_thread;
    if constexpr (Codec::kFindsEnds) {
      last_counted = shared.end_finder.conclude(last_thread, counted.stop);
    }
    shared.relay.conclude(last_counted, counted.context, inherited);
    if (threadIdx.x <= last_counted) {
      wave.stretches[block.first_result + stretch] = {
          start, static_cast<uint16_t>(counted.sequences), static_cast<uint16_t>(inherited)};
      effects[stretch] = {counted.bytes, blocks_for(counted.sequences, kTokenGroup) * kTokenGroup,
                          counted.filters, counted.inherited_repeats,
                          counted.recent.template as<uint64_t>()};
    } else if (active) {
      leave_empty(stretch, 0);
    }
  }
  if constexpr (Codec::kFindsEnds) {
    if (threadIdx.x == 0) {
      wave.block_ends[block_index] = shared.end_finder.end(shared.relay.end_context(), early_bits);
    }
  }
}

struct CountKernels {
  template <class Codec, class Distance>
  static auto of() {
    return count_kernel<Codec, Distance>;
  }
};

// For the blocks that are not counted yet, fills stretches, kept and block_ends, and
// effects[i + 1] with the effect of the stretch whose result is number i.
template <class Codec>
cudaError_t count_stretches(const WaveView& wave, cudaStream_t stream) {
  return launch(variant_for<Codec, CountKernels>(wave.wide_distances), wave.block_count,
                decode_threads_for(wave.block_count, wave.stretch_count), stream, wave);
}

}  // namespace gunrar::gpu
