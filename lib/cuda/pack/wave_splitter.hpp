// Splits a wave that has been read into blocks, with its front end, and finds out where it ends.
#pragma once

#include "cuda/pack/block_list.hpp"
#include "cuda/pack/wave_reader.hpp"
#include "cuda/runtime/workspace.hpp"

namespace gunrar::gpu {

// It touches no feed, so a wave can be split before it is known to follow the one before.
class WaveSplitter {
 public:
  WaveSplitter(const Config& config, const Workspace& space, WaveReader& reader)
      : config_(config), reader_(reader), blocks_(space.plan.kept_sequences) {}

  // Waits for the wave's search, and makes the first pass. After a guessed start, finish() goes
  // over the wave again from Wave::start.
  Status start(Wave& wave, const StreamPosition& start, Start kind);
  // Where the latest pass has stopped. Before finish() that is a guess.
  [[nodiscard]] StreamPosition end_of_pass(const Wave& wave) const;
  // Comes next if the front end guesses. The wave must have its WaveCounts.
  Status queue_guesses(const Wave& wave) const;
  // Waits for counts and makes passes until the blocks are exact; see BlockList. Then it removes
  // the parts that the blocks do not reach, and sets Wave::end.
  Status finish(Wave& wave);

 private:
  void make_pass(Wave& wave, const StreamPosition& start, Start kind);

  const Config& config_;
  WaveReader& reader_;
  BlockList blocks_;

  // How the latest pass started, and where it stopped.
  bool is_start_guessed_ = false;
  size_t part_count_ = 0;
  PartEnd end_;
  std::shared_ptr<const CodecState> end_state_;
};

}  // namespace gunrar::gpu
