// Decodes each stretch again, now from its true state, and writes its tokens.
//
// This is where a stream is made harmless: a token never passes its part's end, and its distance
// never leaves its own stream. The later stages rely on that and check nothing.
#include "codec/rar5/symbol_step.hpp"
#include "cuda/kernels/block_setup.cuh"
#include "cuda/kernels/ring_reader.cuh"

namespace gunrar::gpu {
namespace {

// Writes exactly as many tokens as the count's sink counted.
template <class Distance>
class TokenSink {
 public:
  __device__ TokenSink(const SlabView& slab, const PartPlan& plan, const Effect& before)
      : slab_(slab),
        first_token_(before.tokens - slab.first_token),
        token_(first_token_),
        filter_(before.filters - slab.first_filter),
        end_(plan.end),
        dictionary_size_(static_cast<Distance>(plan.dictionary_size)) {
    const int64_t position = plan.origin + static_cast<int64_t>(before.bytes);
    position_ = position < end_ ? static_cast<uint32_t>(position) : end_;
    const auto dictionary_start = -static_cast<int64_t>(plan.dictionary_size);
    stream_start_ = static_cast<Distance>(plan.stream_start > dictionary_start ? plan.stream_start
                                                                               : dictionary_start);
  }

  __device__ void literal(uint32_t byte) {
    if (literal_count_ == Token::kMaxLiterals) {
      end_literals();
    }
    literals_ |= byte << (8 * literal_count_++);
  }

  __device__ void match(Distance distance, uint32_t length) {
    end_literals();
    const bool reachable = distance <= dictionary_size_ && distance <= position_ - stream_start_;
    faulty_ |= !reachable && length != 0;
    const uint64_t checked = reachable ? distance : 0;
    put(length, static_cast<uint32_t>(checked), static_cast<uint32_t>(checked >> 32));
  }

  __device__ void filter(const rar5::FilterCode& code) {
    end_literals();
    slab_.filters[filter_++] = {position_, code};
  }

  __device__ void fault() { faulty_ = true; }
  __device__ bool faulty() const { return faulty_; }

  __device__ void finish() {
    end_literals();
    if (token_ % 2 == 1 && token_ != first_token_) {
      slab_.tokens[token_ - 1] = held_;
    }
  }

 private:
  __device__ void end_literals() {
    if (literal_count_ != 0) {
      put(literal_count_, literals_, Token::kLiterals);
      literals_ = 0;
      literal_count_ = 0;
    }
  }

  // Each thread's store is a transaction of its own, so tokens go out in aligned pairs.
  __device__ void store(const Token& token) {
    if (token_ % 2 == 0) {
      held_ = token;
    } else if (token_ == first_token_) {
      slab_.tokens[token_] = token;
    } else {
      reinterpret_cast<uint4*>(slab_.tokens)[token_ / 2] = {held_.low, held_.high, token.low,
                                                            token.high};
    }
  }

  __device__ void put(uint32_t wanted_length, uint32_t low, uint32_t top) {
    const uint32_t length = min(wanted_length, end_ - position_);
    faulty_ |= length != wanted_length;
    store(Token::of(position_, length, low, top));
    if ((0U - position_) % kTileBytes < length) {
      slab_.tile_tokens[(position_ + kTileBytes - 1) / kTileBytes] = token_;
    }
    position_ += length;
    ++token_;
  }

  const SlabView& slab_;
  uint32_t first_token_, token_, filter_;
  Token held_{};
  uint32_t position_ = 0;
  uint32_t end_;
  Distance dictionary_size_;
  Distance stream_start_ = 0;  // modulo the range of Distance
  uint32_t literals_ = 0, literal_count_ = 0;
  bool faulty_ = false;
};

template <class Distance, uint32_t kThreads>
__global__ void __launch_bounds__(kThreads, decode_blocks_per_sm(kThreads))
    emit_kernel(const WaveView wave, const __grid_constant__ SlabView slab) {
  using Matches = rar5::RecentMatches<Distance>;
  __shared__ rar5::Tables tables;
  __shared__ typename RingReader<kThreads>::Storage rings;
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
  for (uint32_t stretch = max(slab.first_stretch, block.first_stretch) + threadIdx.x;
       stretch < end_stretch; stretch += blockDim.x) {
    const Effect& before = wave.effects[stretch];
    Matches recent = stretch == block.first_stretch && block.starts_stream
                         ? Matches::at_stream_start()
                         : before.recent.as<Distance>();
    TokenSink<Distance> sink(slab, slab.plans[part], before);
    RingReader<kThreads> bits(rings, wave.lines, wave.first_bits[stretch]);
    const uint32_t stop_bit = stretches.boundary(stretch - block.first_stretch + 1);
    while (bits.bit_offset() < stop_bit) {
      rar5::decode_symbol(tables, bits, block.end_bit, recent, sink);
    }
    sink.finish();
    if (sink.faulty()) {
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
