// Fills a wave's list of blocks, whichever codec has found them.
#pragma once

#include <functional>

#include "cuda/wave.hpp"

namespace gunrar::gpu {

// The packed bytes that were read for one part.
struct PartInput {
  Bytes bytes;
  bool is_final;  // the member has no more
  // If they are final and yet too few: the failure of the read after them, if any.
  std::function<Status()> why_it_ends;
};

class BlockList {
 public:
  // `most_kept` is how many sequences the count can keep for one wave.
  explicit BlockList(size_t most_kept) : most_kept_(most_kept) {}

  void start(Wave& wave);
  // An empty wave has room for any block.
  [[nodiscard]] static bool has_room(const Wave& wave, uint32_t bit_count) {
    return wave.block_count < kMaxWaveBlocks &&
           wave.stretch_count + stretch_count(bit_count) <= kMaxWaveStretches;
  }
  // `first_bit` counts from the start of the part.
  BlockRecord& add(Wave& wave, const WavePart& part, uint32_t first_bit, uint32_t bit_count,
                   uint32_t table_set);
  // How many have work for one warp at most.
  [[nodiscard]] size_t short_count() const { return short_count_; }

 private:
  const size_t most_kept_;
  uint32_t kept_count_ = 0;
  size_t short_count_ = 0;
};

}  // namespace gunrar::gpu
