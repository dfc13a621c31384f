// Lists the blocks of a wave's RAR 2.9 parts. docs/rar29.md has the method.
#pragma once

#include <vector>

#include "codec/rar29/block_header.hpp"
#include "codec/rar29/parser.hpp"
#include "cuda/backend.hpp"
#include "cuda/block_list.hpp"

namespace gunrar::gpu {

// It has two ways. Guessing takes each block to end where the next header was found, and leaves it
// to the count to say whether that is so. Skimming follows the stream symbol by symbol, at the pace
// of one core. It needs a true place to start from, and sees to everything that is out of the
// ordinary, so a guess only ever has to be right or wrong.
class Rar29Splitter {
 public:
  struct Guess {
    uint32_t block;
    // If the stream's next member is in the wave: what it was taken to start with.
    std::optional<rar29::Next> next_member_starts_with;
  };
  // How things stood before a part was split.
  struct PartStart {
    Cursor cursor;
    bool ends_stream;  // if it ends its member
  };
  using Headers = std::span<const std::span<const rar29::BlockHeader>>;

  Rar29Splitter(const Config& config, BlockList& blocks, std::span<rar29::Lengths> table_sets)
      : config_(config), blocks_(blocks), table_sets_(table_sets) {}

  void start();
  // For every part, of whatever codec, if the wave has any of RAR 2.9.
  void note_start(const Cursor& cursor, const WavePart& part) {
    starts_.push_back({cursor, part.ends_stream});
  }
  // Returns whether the member is taken to have ended. `headers` are those found in its input.
  bool split(Wave& wave, const WavePart& part, const PartInput& input, Headers headers);

  [[nodiscard]] std::span<const Guess> guesses() const { return guesses_; }
  [[nodiscard]] std::span<const PartStart> starts() const { return starts_; }
  [[nodiscard]] std::span<const rar29::Lengths> table_sets() const {
    return table_sets_.first(table_set_count_);
  }
  // Whether the state after the latest part depends on the last guess.
  [[nodiscard]] bool ends_in_guess() const { return !is_state_true_; }

 private:
  enum class Skimmed : uint8_t { kMemberEnded, kWaveEnds, kReadyToGuess };

  bool take_header(const rar29::BlockHeader& header, rar29::Input& input);
  Skimmed skim(Wave& wave, const WavePart& part, const PartInput& whole, rar29::Input& input);
  void refuse_ppmd(const WavePart& part);
  bool guess(Wave& wave, const WavePart& part, rar29::Input& input, Headers headers);
  [[nodiscard]] bool has_room(const Wave& wave, const rar29::Input& input) const;
  void add_block(Wave& wave, const WavePart& part, uint32_t first_bit, uint32_t end_bit);

  const Config& config_;
  BlockList& blocks_;
  const std::span<rar29::Lengths> table_sets_;
  uint32_t table_set_count_ = 0;
  std::vector<Guess> guesses_;
  std::vector<PartStart> starts_;

  // Of the stream that is being split.
  rar29::State state_;
  bool is_state_true_ = true;
  bool has_table_set_ = false;  // whether the last one has the state's lengths
  rar29::Parser parser_;
};

// Leaves a feed to go on at `bit` of a part, where `left_bytes` of that were too few to go further.
void resume_at(Feed& feed, uint32_t bit, size_t left_bytes, const rar29::State& state);
void keep_state(Feed& feed, const rar29::State& state);

}  // namespace gunrar::gpu
