#include "cuda/rar29_confirmer.hpp"

#include "cuda/wave_counter.hpp"

namespace gunrar::gpu {
namespace {

using rar29::Ending;
using rar29::LowBits;
using rar29::Next;

// A solid member that goes on within a block inherits the low bits, which the splitter takes to be
// zero. About one member in a thousand shows that to be wrong, and only its block is counted again.
// Its end may change then, and with it the next member's start.
constexpr size_t kMaxRecountRounds = 4;
constexpr size_t kMaxRecountsPerRound = 32;

// The last block of a wave is expected to stop this near the end of its input: at a symbol, a
// record or a header that is cut off.
constexpr uint32_t kNearEndBytes = 1200;

class Confirmer {
 public:
  Confirmer(const Config& config, const Rar29Splitter& splitter, Wave& wave,
            std::span<const BlockEnd> ends)
      : config_(config), splitter_(splitter), wave_(wave), ends_(ends) {}

  // Follows the guesses up to the first wrong one. Where only the low bits were wrong, it corrects
  // up to `most_corrections` records and goes on as if they ended as before. If there were none to
  // correct, it settles the wave.
  std::vector<uint32_t> check(size_t most_corrections) {
    std::vector<uint32_t> corrected;
    const std::span guesses = splitter_.guesses();
    bool is_inherited = false;
    for (const Rar29Splitter::Guess& guess : guesses) {
      // A block that did not need the low bits passes on the true ones, whatever it was told.
      const BlockEnd& end = ends_[guess.block];
      if (end.low_bits < LowBits::kAssumed || !is_inherited) {
        low_bits_.value = end.low_bits % LowBits::kAssumed;
      }
      low_bits_.repeats = end.repeats;

      bool is_right = ended_as_guessed(guess);
      is_inherited = guess.next_member_starts_with == Next::kSymbols;
      if (is_right && is_inherited) {
        BlockRecord& next = wave_.blocks.host[guess.block + 1];
        const bool matters =
            next.repeats != low_bits_.repeats ||
            (next.low_bits != low_bits_.value && may_need_low_bits(guess.block + 1));
        is_right = !matters || corrected.size() < most_corrections;
        if (matters && is_right) {
          next.low_bits = low_bits_.value;
          next.repeats = low_bits_.repeats;
          corrected.push_back(guess.block + 1);
        }
      }
      if (!is_right) {
        if (corrected.empty()) {
          cut_after(guess.block);
        }
        return corrected;
      }
    }
    if (corrected.empty() && !guesses.empty() && splitter_.ends_in_guess() &&
        wave_.parts.back().codec == Codec::kRar29) {
      keep_state(*wave_.parts.back().feed, state_after(guesses.back().block));
    }
    return corrected;
  }

 private:
  // A metered part may go on from any of its stretches, with the low bits that the count noted
  // there.
  [[nodiscard]] bool may_need_low_bits(uint32_t index) const {
    return ends_[index].used_assumption ||
           (wave_.metering && wave_.blocks.host[index].part + 1 == wave_.parts.size());
  }

  [[nodiscard]] bool ends_member(uint32_t index) const {
    return ends_[index].ending != BlockEnd::kNoEnding &&
           static_cast<Ending>(ends_[index].ending) != Ending::kBlock;
  }

  [[nodiscard]] Next next_after(uint32_t index) const {
    const uint8_t ending = ends_[index].ending;
    return ending == BlockEnd::kNoEnding ||
                   static_cast<Ending>(ending) == Ending::kMemberWithinBlock
               ? Next::kSymbols
               : Next::kHeader;
  }

  [[nodiscard]] rar29::State state_after(uint32_t index) const {
    return {next_after(index), low_bits_,
            splitter_.table_sets()[wave_.blocks.host[index].table_set]};
  }

  [[nodiscard]] bool ended_as_guessed(const Rar29Splitter::Guess& guess) const {
    const BlockRecord& block = wave_.blocks.host[guess.block];
    const WavePart& part = wave_.parts[block.part];
    const Next next = next_after(guess.block);
    if (guess.block + 1 != part.end_block) {
      return next == Next::kHeader && !ends_member(guess.block) &&
             round_up(ends_[guess.block].bit, 8) == block.end_bit;
    }
    return part.ends_member && ends_member(guess.block) &&
           guess.next_member_starts_with.value_or(next) == next;
  }

  void cut_after(uint32_t index) {
    const BlockRecord& block = wave_.blocks.host[index];
    const std::span starts = splitter_.starts();
    WavePart& part = wave_.parts[block.part];
    const bool was_left_open = !part.ends_member && index + 1 == part.end_block;
    for (size_t later = wave_.parts.size(); later-- > block.part;) {
      wave_.parts[later].feed->cursor = starts[later].cursor;
    }
    if (block.part + 1 != wave_.parts.size()) {
      wave_.parts.resize(block.part + 1);
      wave_.metering.reset();
    }
    wave_.block_count = part.end_block = index + 1;
    wave_.stretch_count = part.end_stretch = block.first_stretch + block.stretches;
    part.ends_member = ends_member(index);
    part.ends_stream = part.ends_member && starts[block.part].ends_stream;

    Feed& feed = *part.feed;
    feed.cursor.has_parts = true;
    feed.cursor.has_blocks = true;
    const rar29::State state = state_after(index);
    const uint32_t end_bit = ends_[index].bit;
    const uint32_t bit = state.next == Next::kHeader ? round_up(end_bit, 8) : end_bit;
    const size_t left_bytes = block.end_bit / 8 - bit / 8;
    const bool is_expected = was_left_open && left_bytes <= kNearEndBytes && bit != block.first_bit;
    if (part.ends_member) {
      feed.cursor.end_member(part.ends_stream);
      keep_state(feed, state);
    } else {
      resume_at(feed, bit - part.input_offset * 8, is_expected ? left_bytes : 0, state);
    }
    if (!is_expected) {
      feed.bytes_to_skim = config_.skimmed_bytes;
    }
  }

  const Config& config_;
  const Rar29Splitter& splitter_;
  Wave& wave_;
  const std::span<const BlockEnd> ends_;
  LowBits low_bits_;  // after the latest block that was looked at
};

}  // namespace

Status count_and_confirm(const Config& config, const Workspace& space,
                         const Rar29Splitter& splitter, Wave& wave) {
  const WaveCounts& counts = *wave.counts;
  const Queue& queue = counts.queue;
  GUNRAR_TRY(copy(counts.given_lengths.data(), splitter.table_sets().data(),
                  splitter.table_sets().size(), queue));
  GUNRAR_TRY(queue_count(space, wave));
  for (size_t round = 0;; ++round) {
    GUNRAR_TRY(
        copy_by_kernel(space.block_ends.data(), counts.block_ends.data(), wave.block_count, queue));
    GUNRAR_TRY(check(cudaStreamSynchronize(queue.get())));
    const std::vector<uint32_t> corrected =
        Confirmer(config, splitter, wave, space.block_ends)
            .check(round < kMaxRecountRounds ? kMaxRecountsPerRound : 0);
    if (corrected.empty()) {
      return {};
    }
    GUNRAR_TRY(wave.blocks.upload(wave.block_count, queue));
    for (const uint32_t index : corrected) {
      GUNRAR_TRY(check(count_stretches(wave.view(), index, 1, queue.get())));
    }
  }
}

}  // namespace gunrar::gpu
