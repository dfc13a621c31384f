// RAR 2.9's kernels, which are called like those of kernels/stages.hpp.
#pragma once

#include "codec/rar29/block_header.hpp"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {

// The search for headers has one warp for each span of packed bytes.
inline constexpr uint32_t kSearchSpanBytes = 2048;
// RAR's blocks have some 25 KB, or one member if that is less. A header that is lost at the start
// of a member costs little, since the host can read it there.
inline constexpr uint32_t kMaxSpanCandidates = 16;
// Enough for a wave of the most parts, its blocks, and those that pass by chance.
inline constexpr uint32_t kMaxWaveCandidates = 11 * 1024;
// A thread that is out of step meets false filter records. If it skipped a long one, it would put
// all the threads after it out of step too. So a longer record has to be the last thing in its
// block.
inline constexpr uint32_t kMaxInnerRecordBytes = 512;

// The `context` of a BlockRecord or a BlockEnd is a rar29::LowBits:
//   bits 0-4  `value`, with kAssumed if the block ends with the value that it started with
//   bits 5-8  `repeats`
//   bit 9     whether the value that the block started with went into a distance
GUNRAR_HD uint16_t to_context(const rar29::LowBits& low) {
  return static_cast<uint16_t>(low.value | low.repeats << 5 | (low.used != 0 ? 1 : 0) << 9);
}
GUNRAR_HD rar29::LowBits low_bits_of(uint32_t context) {
  return {context & 31, context >> 5 & 15, context >> 9};
}

// A candidate is a byte of the wave at which a header may start.
struct SearchView {
  struct Span {
    uint16_t first_candidate, candidate_count;
  };
  // All that the host needs to know of most headers.
  struct alignas(8) Verdict {
    uint32_t offset;
    uint16_t bit_count;
    bool is_likely, is_relative;
  };

  [[nodiscard]] constexpr uint32_t span_count() const {
    return (size + kSearchSpanBytes - 1) / kSearchSpanBytes;
  }

  const uint4* lines;  // the packed bytes, with lz::kInputPadding to spare
  uint32_t size;
  uint32_t* candidate_count;
  uint32_t* candidates;
  // The results go straight to pinned host memory. Only the likely candidates have a header.
  Span* spans;
  Verdict* verdicts;
  rar29::BlockHeader* headers;
};

// Fills spans, verdicts and headers.
cudaError_t search_headers(const SearchView& search, cudaStream_t stream);
// Copies *sources[i] to sets[i]. The sources and their list are pinned host memory.
cudaError_t collect_lengths(const rar29::Lengths* const* sources, uint32_t count, TableSet* sets,
                            cudaStream_t stream);
cudaError_t load_header_search_kernels();

cudaError_t count_rar29(const WaveView& wave, cudaStream_t stream);
cudaError_t emit_rar29(const WaveView& wave, const SlabView& slab, cudaStream_t stream);
cudaError_t load_rar29_kernels();

}  // namespace gunrar::gpu
