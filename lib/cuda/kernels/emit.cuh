// Turns each stretch's sequences into tokens, now that its true state and position are known. A
// block with more sequences than the count could keep is decoded again.
//
// This is where a stream is made harmless: a token never passes its part's end, and its distance
// never leaves its own stream. The later stages rely on that and check nothing.
#pragma once

#include "cuda/kernels/raw_blocks.cuh"

namespace gunrar::gpu {

template <class Distance>
class TokenMaker {
 public:
  // No match may reach before `stream_start`, which is a position as in PartPlan.
  __device__ TokenMaker(const SlabView& slab, const PartPlan& plan, int64_t stream_start,
                        const Effect& before)
      : slab_(slab),
        token_(before.tokens - slab.first_token),
        filter_(before.filters - slab.first_filter),
        end_(plan.end),
        start_in_slab_(stream_start > 0 ? static_cast<int32_t>(stream_start) : 0),
        dictionary_size_(static_cast<Distance>(plan.dictionary_size)) {
    const int64_t position = plan.origin + static_cast<int64_t>(before.bytes);
    position_ = position < end_ ? static_cast<uint32_t>(position) : end_;
    const auto dictionary_start = -static_cast<int64_t>(plan.dictionary_size);
    stream_start_ =
        static_cast<Distance>(stream_start > dictionary_start ? stream_start : dictionary_start);
  }

  __device__ uint32_t next_index() const { return token_; }

  // Nothing in `sequence` may be inherited.
  __device__ Token make(const Sequence<Distance>& sequence) {
    const uint32_t wanted = sequence.literal_count + sequence.length;
    const uint32_t size = min(wanted, end_ - position_);
    const uint32_t literal_count = min(sequence.literal_count, size);
    const bool reachable = sequence.distance <= dictionary_size_ &&
                           sequence.distance <= position_ + literal_count - stream_start_;
    faulty_ |= sequence.faulty() || size != wanted || (!reachable && sequence.length != 0);
    const Token token = Token::of(position_, sequence.literals, literal_count,
                                  reachable ? sequence.distance : 0, size - literal_count);
    advance(size);
    if (GUNRAR_RARELY(sequence.has_filter())) {
      slab_.filters[filter_++] = {position_, sequence.filter_code()};
    }
    return token;
  }

  // For bytes that copy_raw_bytes() puts in the slab.
  __device__ Token make_in_place(uint32_t wanted) {
    const uint32_t size = min(wanted, end_ - position_);
    faulty_ |= size != wanted;
    const Token token = Token::of(position_, 0, 0, Token::kInPlace, size);
    advance(size);
    return token;
  }

  __device__ bool faulty() const { return faulty_; }

 private:
  __device__ void advance(uint32_t size) {
    if ((0U - position_) % kMinTileBytes < size) {
      slab_.tile_starts[(position_ + kMinTileBytes - 1) / kMinTileBytes] = {token_, start_in_slab_};
    }
    position_ += size;
    ++token_;
  }

  const SlabView& slab_;
  uint32_t token_, filter_;
  uint32_t position_ = 0;
  uint32_t end_;
  int32_t start_in_slab_;
  Distance dictionary_size_;
  Distance stream_start_ = 0;  // modulo the range of Distance
  bool faulty_ = false;
};

// Memory is written in sectors of 32 bytes, and a store that fills part of one is slow. So a group
// of each thread's tokens waits here, and neighbouring threads store it together.
struct TokenStage {
  // The padding spreads a group over the banks.
  Token rows[kTokenGroup][kDecodeThreads + 8 / kTokenGroup];

  __device__ void put(uint32_t row, const Token& token) { rows[row][threadIdx.x] = token; }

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

// The three sources of a stretch's sequences. A lane with no stretch has an empty one.
template <class Distance>
class KeptStretch {
 public:
  __device__ KeptStretch(const KeptColumn& column, uint32_t count,
                         const lz::RecentMatches<Distance>& inherited)
      : column_(column), count_(count), inherited_(inherited) {}

  __device__ bool empty() const { return next_ >= count_; }

  template <class Stage>
  __device__ void stage_group(TokenMaker<Distance>& maker, Stage& stage) {
    KeptSequence group[kTokenGroup];
#pragma unroll
    for (uint32_t row = 0; row < kTokenGroup; ++row) {
      group[row] = next_ + row < count_ ? column_[next_ + row] : Sequence<Distance>().packed();
    }
    next_ += kTokenGroup;
#pragma unroll
    for (uint32_t row = 0; row < kTokenGroup; ++row) {
      auto sequence = Sequence<Distance>::unpack(group[row]);
      // A filter's length is no distance.
      if (sequence.length != 0) {
        sequence.match(inherited_.bind_distance(sequence.distance),
                       inherited_.bind_length(sequence.length));
      }
      stage.put(row, maker.make(sequence));
    }
  }

 private:
  KeptColumn column_;
  uint32_t next_ = 0, count_;
  lz::RecentMatches<Distance> inherited_;
};

template <class Codec, class Distance>
struct PackedStretch {
  __device__ bool empty() const { return sequences_left == 0; }

  __device__ void stage_group(TokenMaker<Distance>& maker, TokenStage& stage) {
#pragma unroll 1
    for (uint32_t row = 0; row < kTokenGroup; ++row) {
      Sequence<Distance> sequence;
      if (!empty()) {
        sequence = decode_sequence<Codec>(tables, bits, stop_bit, end_bit, recent, context);
        --sequences_left;
      }
      stage.put(row, maker.make(sequence));
    }
  }

  const typename Codec::Tables& tables;
  typename Codec::Reader bits;
  uint32_t sequences_left, stop_bit, end_bit;
  lz::RecentMatches<Distance> recent;
  typename Codec::Context context;
};

struct RawStretch {
  __device__ bool empty() const { return is_staged; }

  __device__ void stage_group(TokenMaker<uint32_t>& maker, TokenStage& stage) {
    for (uint32_t row = 0; row < kTokenGroup; ++row) {
      stage.put(row, maker.make_in_place(row == 0 && !is_staged ? size : 0));
    }
    is_staged = true;
  }

  uint32_t size;
  bool is_staged;
};

// open(stretch in the block, state before it, whether it is the lane's own) gives the source.
template <class Distance, class Open>
__device__ __forceinline__ void emit_stretches(const WaveView& wave, const SlabView& slab,
                                               const BlockRecord& block, TokenStage& stage,
                                               Open open) {
  using Matches = lz::RecentMatches<Distance>;
  const PartPlan& plan = slab.plans[block.part - slab.first_part];
  const int64_t stream_start =
      block.frame_stretch == BlockRecord::kEarlierFrame
          ? plan.stream_start
          : plan.origin + static_cast<int64_t>(wave.effects[block.frame_stretch].bytes);
  const uint32_t end_stretch = min(slab.end_stretch, block.first_stretch + block.stretches);
  const uint32_t lane = threadIdx.x % kWarpSize;
  for (uint32_t own = max(slab.first_stretch, block.first_stretch) + threadIdx.x;
       own - lane < end_stretch; own += blockDim.x) {
    // A lane with no stretch stays, to help with the stores.
    const uint32_t stretch = min(own, end_stretch - 1);
    const Effect& before = wave.effects[stretch];
    TokenMaker<Distance> maker(slab, plan, stream_start, before);
    auto source =
        open(stretch - block.first_stretch,
             stretch == block.first_stretch && block.starts_stream ? Matches::at_stream_start()
                                                                   : before.recent.as<Distance>(),
             own == stretch);
    while (const uint32_t owners = __ballot_sync(kAllLanes, !source.empty())) {
      const uint32_t first_index = maker.next_index();
      source.stage_group(maker, stage);
      stage.store(slab.tokens, first_index, owners);
    }
    if (maker.faulty()) {
      slab.results[plan.first_range].faulty = 1;
    }
  }
}

// The whole thread block calls this, and gets one answer.
__device__ __forceinline__ bool is_kept_whole(const WaveView& wave, const BlockRecord& block) {
  bool overflows = false;
  for (uint32_t stretch = threadIdx.x; stretch < block.stretches; stretch += blockDim.x) {
    overflows |= wave.stretches[block.first_result + stretch].sequences > block.kept_rows;
  }
  return __syncthreads_or(overflows ? 1 : 0) == 0;
}

template <class Codec, class Distance>
__global__ void __launch_bounds__(kDecodeThreads, decode_blocks_per_sm<Codec, Distance>())
    emit_kernel(const WaveView wave, const __grid_constant__ SlabView slab) {
  using Matches = lz::RecentMatches<Distance>;
  __shared__ typename Codec::Tables tables;
  __shared__ typename Codec::Reader::Storage rings;
  __shared__ TokenStage stage;
  const uint32_t block_index = slab.first_block + blockIdx.x;
  const BlockRecord block = wave.blocks[block_index];
  if (Codec::kHasBlockKinds && block.kind == BlockKind::kRaw) {
    copy_raw_bytes(wave, slab, block);
    emit_stretches<uint32_t>(wave, slab, block, stage,
                             [&](uint32_t stretch, const auto&, bool own) {
                               return RawStretch{RawStretches(block).size(stretch), !own};
                             });
  } else if (is_kept_whole(wave, block)) {
    emit_stretches<Distance>(
        wave, slab, block, stage, [&](uint32_t stretch, const Matches& before, bool own) {
          return KeptStretch<Distance>(
              {wave, block, stretch},
              own ? wave.stretches[block.first_result + stretch].sequences : 0, before);
        });
  } else if (build_tables<Codec>(wave, block, tables)) {
    const Stretches stretches(Codec::first_symbol_bit(wave, block, block_index), block);
    emit_stretches<Distance>(
        wave, slab, block, stage, [&](uint32_t stretch, const Matches& before, bool own) {
          const StretchRecord record = wave.stretches[block.first_result + stretch];
          return PackedStretch<Codec, Distance>{
              tables,
              {rings, wave.lines, Codec::bit_of(record.position)},
              own ? record.sequences : 0U,
              stretches.boundary(stretch + 1),
              block.end_bit,
              before,
              Codec::context_at(block, record.position, record.inherited)};
        });
  } else {
    slab.results[slab.plans[block.part - slab.first_part].first_range].faulty = 1;
  }
}

struct EmitKernels {
  template <class Codec, class Distance>
  static auto of() {
    return emit_kernel<Codec, Distance>;
  }
};

// Fills tokens, tile_starts and filters, and marks faulty parts in results, which start as zeros.
template <class Codec>
cudaError_t emit_tokens(const WaveView& wave, const SlabView& slab, cudaStream_t stream) {
  return launch(variant_for<Codec, EmitKernels>(wave.wide_distances),
                slab.end_block - slab.first_block,
                decode_threads_for(wave.block_count, wave.stretch_count), stream, wave, slab);
}

}  // namespace gunrar::gpu
