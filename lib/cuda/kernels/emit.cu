// Decodes each stretch again, now from its true state, and writes its tokens.
//
// This is where a stream is made harmless: a token never passes its part's end, and its distance
// never leaves its own stream. The later stages rely on that and check nothing.
#include "cuda/kernels/block_setup.cuh"
#include "cuda/kernels/sequence_step.cuh"

namespace gunrar::gpu {
namespace {

template <class Distance>
class TokenMaker {
 public:
  __device__ TokenMaker(const SlabView& slab, const PartPlan& plan, const Effect& before)
      : slab_(slab),
        token_(before.tokens - slab.first_token),
        filter_(before.filters - slab.first_filter),
        end_(plan.end),
        dictionary_size_(static_cast<Distance>(plan.dictionary_size)) {
    const int64_t position = plan.origin + static_cast<int64_t>(before.bytes);
    position_ = position < end_ ? static_cast<uint32_t>(position) : end_;
    const auto dictionary_start = -static_cast<int64_t>(plan.dictionary_size);
    stream_start_ = static_cast<Distance>(plan.stream_start > dictionary_start ? plan.stream_start
                                                                               : dictionary_start);
  }

  __device__ uint32_t next_index() const { return token_; }

  __device__ Token make_empty() {
    ++token_;
    return Token::of(position_, 0, 0, 1, 0);
  }

  template <class OnFilter>
  __device__ Token make(const Sequence<Distance, OnFilter>& sequence) {
    const uint32_t wanted = sequence.literal_count + sequence.length;
    const uint32_t size = min(wanted, end_ - position_);
    const uint32_t literal_count = min(sequence.literal_count, size);
    const bool reachable = sequence.distance <= dictionary_size_ &&
                           sequence.distance <= position_ + literal_count - stream_start_;
    faulty_ |= sequence.faulty || size != wanted || (!reachable && sequence.length != 0);
    const Token token = Token::of(position_, sequence.literals, literal_count,
                                  reachable ? sequence.distance : 0, size - literal_count);
    if ((0U - position_) % kTileBytes < size) {
      slab_.tile_tokens[(position_ + kTileBytes - 1) / kTileBytes] = token_;
    }
    position_ += size;
    ++token_;
    return token;
  }

  // Comes before the make() of its sequence.
  __device__ void declare(const rar5::FilterCode& code, uint32_t literal_count) {
    slab_.filters[filter_++] = {min(position_ + literal_count, end_), code};
  }

  __device__ bool faulty() const { return faulty_; }

 private:
  const SlabView& slab_;
  uint32_t token_, filter_;
  uint32_t position_ = 0;
  uint32_t end_;
  Distance dictionary_size_;
  Distance stream_start_ = 0;  // modulo the range of Distance
  bool faulty_ = false;
};

// Memory is written in sectors of 32 bytes, and a store that fills part of one is slow. So a group
// of each thread's tokens waits here, and neighbouring threads store it together.
template <uint32_t kThreads>
struct TokenStage {
  // The padding spreads a group over the banks.
  Token rows[kTokenGroup][kThreads + 8 / kTokenGroup];

  // The whole warp calls this. `owners` has a bit for each lane that staged a group.
  __device__ void store(Token* tokens, uint32_t first_index, uint32_t owners) const {
    const uint32_t lane = threadIdx.x % kWarpSize;
    const uint32_t row = lane % kTokenGroup;
    __syncwarp();
#pragma unroll
    for (uint32_t first = 0; first < kWarpSize; first += kWarpSize / kTokenGroup) {
      const uint32_t owner = first + lane / kTokenGroup;
      const uint32_t index = __shfl_sync(kAllLanes, first_index, static_cast<int>(owner));
      if ((owners >> owner & 1) != 0) {
        tokens[index + row] = rows[row][threadIdx.x - lane + owner];
      }
    }
    __syncwarp();
  }
};

template <class Distance, uint32_t kThreads>
__global__ void __launch_bounds__(kThreads, decode_blocks_per_sm(kThreads))
    emit_kernel(const WaveView wave, const __grid_constant__ SlabView slab) {
  using Matches = rar5::RecentMatches<Distance>;
  __shared__ rar5::Tables tables;
  __shared__ typename RingReader<kThreads>::Storage rings;
  __shared__ TokenStage<kThreads> stage;
  const uint32_t block_index = slab.first_block + blockIdx.x;
  const BlockRecord block = wave.blocks[block_index];
  if (!is_own_block(wave, block)) {
    return;
  }
  const uint32_t part = block.part - slab.first_part;
  if (!build_tables(wave, block, tables)) {
    slab.results[part].faulty = 1;
    return;
  }

  const Stretches stretches(wave, block, block_index);
  const uint32_t end_stretch = min(slab.end_stretch, block.first_stretch + block.stretches);
  const uint32_t lane = threadIdx.x % kWarpSize;
  for (uint32_t own = max(slab.first_stretch, block.first_stretch) + threadIdx.x;
       own - lane < end_stretch; own += kThreads) {
    // A lane with no stretch stays, to help with the stores.
    const uint32_t stretch = min(own, end_stretch - 1);
    const Effect& before = wave.effects[stretch];
    Matches recent = stretch == block.first_stretch && block.starts_stream
                         ? Matches::at_stream_start()
                         : before.recent.as<Distance>();
    TokenMaker<Distance> maker(slab, slab.plans[part], before);
    RingReader<kThreads> bits(rings, wave.lines, wave.first_bits[stretch]);
    const uint32_t stop_bit =
        own == stretch ? stretches.boundary(stretch - block.first_stretch + 1) : 0;
    const auto declare = [&](const rar5::FilterCode& code, uint32_t literal_count) {
      maker.declare(code, literal_count);
    };
    while (const uint32_t owners = __ballot_sync(kAllLanes, bits.bit_offset() < stop_bit)) {
      const uint32_t first_index = maker.next_index();
#pragma unroll 1
      for (uint32_t row = 0; row < kTokenGroup; ++row) {
        stage.rows[row][threadIdx.x] =
            bits.bit_offset() < stop_bit
                ? maker.make(
                      decode_sequence(tables, bits, stop_bit, block.end_bit, recent, declare))
                : maker.make_empty();
      }
      stage.store(slab.tokens, first_index, owners);
    }
    if (maker.faulty()) {
      slab.results[part].faulty = 1;
    }
  }
}

}  // namespace

cudaError_t emit_tokens(const WaveView& wave, const SlabView& slab, cudaStream_t stream) {
  const bool wide = wave.wide_distances;
  return launch_for_blocks(
      wide ? emit_kernel<uint64_t, kMaxDecodeThreads> : emit_kernel<uint32_t, kMaxDecodeThreads>,
      wide ? emit_kernel<uint64_t, kWarpSize> : emit_kernel<uint32_t, kWarpSize>,
      slab.end_block - slab.first_block, stream, wave, slab);
}

}  // namespace gunrar::gpu
