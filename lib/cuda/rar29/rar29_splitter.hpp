// Lists the blocks of a wave's RAR 2.9 parts. docs/rar29.md has the method.
#pragma once

#include <vector>

#include "codec/rar29/block_header.hpp"
#include "codec/rar29/parser.hpp"
#include "cuda/backend.hpp"
#include "cuda/pack/block_list.hpp"
#include "cuda/rar29/rar29_search.hpp"

namespace gunrar::gpu {

// It has two ways. Guessing takes each block to end where the next header was found, and leaves it
// to the count to say whether that is so. Skimming follows the stream symbol by symbol, at the pace
// of one core. It needs a true place to start from, and sees to everything that is out of the
// ordinary, so a guess only ever has to be right or wrong.
class Rar29Splitter {
 public:
  Rar29Splitter(const Config& config, BlockList& blocks) : config_(config), blocks_(blocks) {}

  // The wave must have its counts.
  void start(Wave& wave);
  // Returns whether the member is taken to have ended.
  bool split(Wave& wave, const WavePart& part, const PartInput& whole, const FoundHeaders& headers);
  // After the wave's last part.
  void finish(Wave& wave);

 private:
  enum class Skimmed : uint8_t { kMemberEnded, kWaveEnds, kReadyToGuess };

  const rar29::State& whole_state();
  const rar29::Lengths* lengths_after(const FoundHeader& header);
  bool take_header(const FoundHeader& header, rar29::Input& input);
  bool read_header(rar29::Input& input);
  void start_block(const rar29::Lengths& lengths);
  Skimmed skim(Wave& wave, const WavePart& part, const PartInput& whole, rar29::Input& input);
  void refuse_ppmd(const WavePart& part);
  bool guess(Wave& wave, const WavePart& part, std::span<const FoundHeader> headers,
             rar29::Input& input);
  void add_block(Wave& wave, const WavePart& part, uint32_t first_bit, uint32_t end_bit);

  const Config& config_;
  BlockList& blocks_;

  // Of the stream that is being split.
  rar29::State state_;
  // The current lengths: those of `state_`, of a new stream or of a header that was found. Most of
  // RAR's headers give them outright, and then the host never needs to look at them.
  const rar29::Lengths* lengths_ = &state_.lengths;
  bool is_state_true_ = true;
  bool has_table_set_ = false;  // whether the last one has the state's lengths
  rar29::Parser parser_;
};

// Moves a cursor to `bit` of a part, where `left_bytes` of that were too few to go further.
void resume_at(Cursor& cursor, uint32_t bit, size_t left_bytes);

}  // namespace gunrar::gpu
