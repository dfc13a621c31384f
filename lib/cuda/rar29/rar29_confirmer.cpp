#include "cuda/rar29/rar29_confirmer.hpp"

#include "cuda/decode/wave_counter.hpp"
#include "cuda/rar29/rar29_splitter.hpp"

namespace gunrar::gpu {
namespace {

using rar29::Ending;
using rar29::LowBits;
using rar29::Next;

// A solid member that goes on within a block inherits the low bits, which the splitter takes to be
// zero. About one member in a thousand shows that to be wrong, and only its block is counted again.
// What it leaves to the next member may change then. The 16 repeats of the low bits can be spread
// over as many small members, and each of those takes a pass.
constexpr uint32_t kLastPass = 20;

void keep_state(Feed& feed, const rar29::State& state) {
  if (feed.rar29_state == nullptr) {
    feed.rar29_state = std::make_unique<rar29::State>();
  }
  *feed.rar29_state = state;
}

// Looks at the result of one pass of the count.
class Confirmer {
 public:
  enum class Verdict : uint8_t { kSettled, kCountAgain };

  Confirmer(const Config& config, Wave& wave, uint32_t pass)
      : config_(config), wave_(wave), ends_(wave.counts->block_ends.host), pass_(pass) {}

  // Follows the guesses up to the first wrong one. Where only the low bits were wrong, it corrects
  // the record and goes on as if that block ended as before. If there were none to correct, it
  // settles the wave.
  Verdict check() {
    bool is_inherited = false;
    for (const Rar29Guesses::Block& guess : wave_.guesses.blocks) {
      // A block that did not need the low bits passes on the true ones, whatever it was told.
      const BlockEnd& end = ends_[guess.index];
      if (end.low_bits < LowBits::kAssumed || !is_inherited) {
        low_bits_.value = end.low_bits % LowBits::kAssumed;
      }
      low_bits_.repeats = end.repeats;

      is_inherited = guess.next_member_starts_with == Next::kSymbols;
      if (!ended_as_guessed(guess) || (is_inherited && !pass_low_bits_to(guess.index + 1))) {
        if (has_corrected_) {
          return Verdict::kCountAgain;
        }
        cut_after(guess.index);
        return Verdict::kSettled;
      }
    }
    if (has_corrected_) {
      return Verdict::kCountAgain;
    }
    keep_last_state();
    return Verdict::kSettled;
  }

 private:
  // Returns false if the block was counted with wrong ones, and there is no pass left to mend that.
  bool pass_low_bits_to(uint32_t index) {
    BlockRecord& block = wave_.blocks.host[index];
    if (block.repeats == low_bits_.repeats &&
        (block.low_bits == low_bits_.value || !may_need_low_bits(index))) {
      return true;
    }
    if (pass_ == kLastPass) {
      return false;
    }
    block.low_bits = low_bits_.value;
    block.repeats = low_bits_.repeats;
    block.pass = pass_ + 1;
    has_corrected_ = true;
    return true;
  }

  // Only the wave's last stream can be left open.
  void keep_last_state() const {
    const WavePart& last = wave_.parts.back();
    const Rar29Guesses& guesses = wave_.guesses;
    if (last.codec != Codec::kRar29 || last.ends_stream) {
      return;
    }
    if (guesses.known_end) {
      keep_state(*last.feed, *guesses.known_end);
    } else if (!guesses.blocks.empty()) {
      keep_state(*last.feed, state_after(guesses.blocks.back().index));
    }
  }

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
            wave_.counts->given_lengths.host[wave_.blocks.host[index].table_set]};
  }

  [[nodiscard]] bool ended_as_guessed(const Rar29Guesses::Block& guess) const {
    const BlockRecord& block = wave_.blocks.host[guess.index];
    const WavePart& part = wave_.parts[block.part];
    const Next next = next_after(guess.index);
    const bool ends_wave = guess.index + 1 == wave_.block_count;
    if (guess.index + 1 != part.end_block || (ends_wave && wave_.guesses.ends_at_header)) {
      return next == Next::kHeader && !ends_member(guess.index) &&
             round_up(ends_[guess.index].bit, 8) == block.end_bit;
    }
    return part.ends_member && ends_member(guess.index) &&
           guess.next_member_starts_with.value_or(next) == next;
  }

  void cut_after(uint32_t index) {
    const BlockRecord& block = wave_.blocks.host[index];
    const std::span starts = wave_.guesses.starts;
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
    } else {
      resume_at(feed.cursor, bit - part.input_offset * 8, is_expected ? left_bytes : 0);
    }
    keep_state(feed, state);
    if (!is_expected) {
      feed.bytes_to_skim = feed.last_skim_bytes = std::clamp(
          2 * feed.last_skim_bytes, divide_up(config_.skimmed_bytes, 16), config_.skimmed_bytes);
    }
  }

  const Config& config_;
  Wave& wave_;
  const std::span<const BlockEnd> ends_;
  const uint32_t pass_;
  bool has_corrected_ = false;
  LowBits low_bits_;  // after the latest block that was looked at
};

}  // namespace

Status queue_rar29_count(const Workspace& space, const Wave& wave) {
  const WaveCounts& counts = *wave.counts;
  GUNRAR_TRY(check(collect_lengths(counts.length_sources.data(), wave.guesses.table_set_count,
                                   counts.given_lengths.device.data(),
                                   counts.given_lengths.host.data(), counts.queue.get())));
  GUNRAR_TRY(queue_count(space, wave));
  // A later search would overwrite the headers that the lengths are collected from.
  GUNRAR_TRY(make_wait(space.queues.upload, counts.started));
  return counts.block_ends.download(wave.block_count, counts.queue);
}

Status confirm_guesses(const Config& config, Wave& wave) {
  const WaveCounts& counts = *wave.counts;
  const Queue& queue = counts.queue;
  for (uint32_t pass = 0;; ++pass) {
    GUNRAR_TRY(synchronize(queue, counts.drained));
    if (Confirmer(config, wave, pass).check() == Confirmer::Verdict::kSettled) {
      return {};
    }
    GUNRAR_TRY(wave.blocks.upload(wave.block_count, queue));
    GUNRAR_TRY(check(count_stretches(wave.view(), pass + 1, queue.get())));
    GUNRAR_TRY(counts.block_ends.download(wave.block_count, queue));
  }
}

}  // namespace gunrar::gpu
