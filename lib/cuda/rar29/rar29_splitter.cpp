#include "cuda/rar29/rar29_splitter.hpp"

#include <algorithm>
#include <utility>

#include "codec/rar29/block_finder.hpp"
#include "codec/rar29/header_marks.hpp"

namespace gunrar::gpu {
namespace {

using rar29::Next;
using rar29::Parsed;

// Reading a header and building its tables takes about as long as skimming this many bytes.
constexpr size_t kHeaderCostBytes = 256;
constexpr rar29::State kFirstState;

// For one more block, however much of the input it takes.
bool has_room(const Wave& wave, const rar29::Input& input) {
  return wave.guesses.table_set_count < kMaxGivenTableSets &&
         BlockList::has_room(wave, input.end_bit - std::min(input.end_bit, input.bit_offset));
}

const FoundHeader* header_at_start(std::span<const FoundHeader> headers,
                                   const rar29::Input& input) {
  const bool is_there =
      !headers.empty() && headers[0].offset == 0 && headers[0].end_bit <= input.end_bit;
  return is_there ? headers.data() : nullptr;
}

}  // namespace

// Doubling keeps the rereading in proportion where a long record does not fit.
void resume_at(Cursor& cursor, uint32_t bit, size_t left_bytes) {
  cursor.packed_offset += bit / 8;
  cursor.bit = bit % 8;
  cursor.needed_bytes = 2 * left_bytes + 1;
}

void Rar29Splitter::start(Wave& wave) {
  wave.guesses.clear();
  has_table_set_ = false;
}

void Rar29Splitter::finish(Wave& wave) {
  wave.guesses.known_end = is_state_true_ ? std::optional(whole_state()) : std::nullopt;
  lengths_ = &state_.lengths;
}

const rar29::State& Rar29Splitter::whole_state() {
  state_.lengths = *std::exchange(lengths_, &state_.lengths);
  return state_;
}

bool Rar29Splitter::split(Wave& wave, const WavePart& part, const PartInput& whole,
                          const FoundHeaders& headers) {
  Feed& feed = *part.feed;
  wave.guesses.ends_at_header = false;
  if (part.starts_stream || &part == wave.parts.data()) {
    const rar29::State& start = part.starts_stream ? kFirstState : *feed.rar29_state;
    state_.next = start.next;
    state_.low_bits = start.low_bits;
    lengths_ = &start.lengths;
    // A new stream starts with a header, which replaces the lengths before any block uses them.
    if (!part.starts_stream) {
      whole_state();
    }
    is_state_true_ = true;
    has_table_set_ = false;
  }
  rar29::Input input{whole.bytes.data(), feed.cursor.bit,
                     static_cast<uint32_t>(whole.bytes.size() * 8), whole.is_final};
  // An empty member need not have even an end marker.
  const bool is_void = whole.bytes.empty() && whole.is_final && part.room == 0 &&
                       feed.cursor.packed_offset == 0 && whole.why_it_ends().ok();
  Skimmed skimmed = is_void ? Skimmed::kMemberEnded : Skimmed::kReadyToGuess;
  if (!is_void && !has_room(wave, input)) {
    skimmed = Skimmed::kWaveEnds;
  } else if (!is_void) {
    const FoundHeader* header = header_at_start(headers.list, input);
    const bool may_have_header = !is_state_true_ || state_.next == Next::kHeader;
    const bool has_header = header != nullptr
                                ? may_have_header && take_header(*header, input)
                                : !is_state_true_ && headers.may_lack_first && read_header(input);
    if (!is_state_true_) {
      wave.guesses.blocks.back().next_member_starts_with =
          has_header ? Next::kHeader : Next::kSymbols;
    } else if (state_.next != Next::kSymbols || feed.bytes_to_skim != 0) {
      skimmed = skim(wave, part, whole, input);
    }
  }
  if (skimmed == Skimmed::kReadyToGuess) {
    return guess(wave, part, headers.list, input) && whole.is_final;
  }
  return skimmed == Skimmed::kMemberEnded;
}

// Null if they are not such as RAR writes. The search has seen to that unless the header is
// relative. Such a header's changes are then replaced by the lengths, which spares this thread the
// cache misses of putting them elsewhere. So no header may be asked about again once it has passed.
const rar29::Lengths* Rar29Splitter::lengths_after(const FoundHeader& header) {
  if (header.is_relative) {
    rar29::Lengths applied;
    if (!rar29::apply_if_likely(*header.whole, *lengths_, applied)) {
      return nullptr;
    }
    header.whole->changes = applied;
  }
  return &header.whole->changes;
}

bool Rar29Splitter::take_header(const FoundHeader& header, rar29::Input& input) {
  const rar29::Lengths* lengths = lengths_after(header);
  if (lengths == nullptr) {
    return false;
  }
  start_block(*lengths);
  input.bit_offset = header.end_bit;
  return true;
}

// RAR gives each empty member of a solid run a header, and so hundreds may lie in one span.
bool Rar29Splitter::read_header(rar29::Input& input) {
  lz::BitReader bits(input.data, 0);
  rar29::LevelCode code;
  rar29::BlockHeader header;
  rar29::Lengths applied;
  if (!rar29::has_typical_level_code(input.data) ||
      !rar29::read_if_likely(bits, input.end_bit, code, header) ||
      !rar29::apply_if_likely(header, *lengths_, applied)) {
    return false;
  }
  state_.lengths = applied;
  start_block(state_.lengths);
  input.bit_offset = header.end_bit;
  return true;
}

void Rar29Splitter::start_block(const rar29::Lengths& lengths) {
  state_.next = Next::kSymbols;
  state_.low_bits = {};
  lengths_ = &lengths;
  has_table_set_ = false;
}

// Goes on until the job has had its share of skimming and symbols come next. The blocks that it
// lists hold only literals, matches and records, so the count takes each to its very end.
Rar29Splitter::Skimmed Rar29Splitter::skim(Wave& wave, const WavePart& part, const PartInput& whole,
                                           rar29::Input& input) {
  Feed& feed = *part.feed;
  auto unused_matches = lz::RecentMatches<uint64_t>::inherited();
  rar29::NoSink sink;
  parser_.start(whole_state());
  // While a block is open, `state_` is as it was at that block's first bit.
  uint32_t first_bit = input.bit_offset;
  const auto close_block = [&](uint32_t end_bit) {
    if (end_bit != first_bit) {
      add_block(wave, part, first_bit, end_bit);
    }
    first_bit = input.bit_offset;
    state_ = parser_.state();
  };
  while (true) {
    if (first_bit == input.bit_offset && !has_room(wave, input)) {
      resume_at(feed.cursor, input.bit_offset, 0);
      return Skimmed::kWaveEnds;
    }
    if (first_bit == input.bit_offset && state_.next == Next::kSymbols && feed.bytes_to_skim == 0) {
      return Skimmed::kReadyToGuess;
    }
    const uint32_t before = input.bit_offset;
    const Parsed parsed = parser_.step(input, unused_matches, sink);
    const size_t cost = divide_up(input.bit_offset - before, 8) +
                        (parsed == Parsed::kHeader ? kHeaderCostBytes : 0);
    feed.bytes_to_skim -= std::min(feed.bytes_to_skim, cost);
    if (parsed == Parsed::kSymbols || parsed == Parsed::kRecord) {
      // The record's flags are one more byte than its body.
      const bool is_long =
          parsed == Parsed::kRecord && parser_.record().size() > kMaxInnerRecordBytes + 1;
      if (is_long || feed.bytes_to_skim == 0) {
        close_block(input.bit_offset);
      }
      continue;
    }
    close_block(before);
    has_table_set_ &= parsed != Parsed::kHeader;
    if (parsed == Parsed::kNeedsInput) {
      resume_at(feed.cursor, before, whole.bytes.size() - before / 8);
      return Skimmed::kWaveEnds;
    }
    if (parsed == Parsed::kNeedsPpmd) {
      refuse_ppmd(part);
      return Skimmed::kMemberEnded;
    }
    if (parsed == Parsed::kMemberEnd) {
      part.member->fail_input(parser_.has_run_out() ? whole.why_it_ends() : Status());
      part.member->note_early_end(parser_.fault());
      return Skimmed::kMemberEnded;
    }
  }
}

// The solid members that follow are refused in the same way.
void Rar29Splitter::refuse_ppmd(const WavePart& part) {
  state_.next = Next::kPpmd;
  if (config_.has_fallback) {
    part.feed->fail({GUNRAR_UNSUPPORTED, "PPMd is decoded on the CPU"});
  } else {
    part.member->fail_input(no_path_for("PPMd compression"));
  }
}

// Returns whether the blocks reach the end of the input. If they do and the member has more, only
// the count can tell where the last one stops, and so the cursor is left to the confirmer.
bool Rar29Splitter::guess(Wave& wave, const WavePart& part, std::span<const FoundHeader> headers,
                          rar29::Input& input) {
  if (!is_state_true_) {
    state_.low_bits = {};
  }
  is_state_true_ = false;
  const auto add_guess = [&](uint32_t end_bit) {
    wave.guesses.blocks.push_back({wave.block_count, std::nullopt});
    add_block(wave, part, input.bit_offset, end_bit);
  };
  for (const FoundHeader& header : headers) {
    if (header.offset * 8 <= input.bit_offset || header.end_bit > input.end_bit) {
      continue;
    }
    const rar29::Lengths* lengths = lengths_after(header);
    if (lengths == nullptr) {
      continue;
    }
    add_guess(header.offset * 8);
    input.bit_offset = header.end_bit;
    if (!has_room(wave, input)) {
      resume_at(part.feed->cursor, header.offset * 8, 0);
      wave.guesses.ends_at_header = true;
      return false;
    }
    start_block(*lengths);
  }
  add_guess(input.end_bit);
  return true;
}

void Rar29Splitter::add_block(Wave& wave, const WavePart& part, uint32_t first_bit,
                              uint32_t end_bit) {
  uint32_t& table_sets = wave.guesses.table_set_count;
  if (!std::exchange(has_table_set_, true)) {
    const rar29::Lengths* source = lengths_;
    GUNRAR_ASSERT(source != &kFirstState.lengths);
    if (source == &state_.lengths) {
      source = &(wave.counts->given_lengths.host[table_sets] = state_.lengths);
    }
    wave.counts->length_sources[table_sets++] = source;
  }
  BlockRecord& block = blocks_.add(wave, part, first_bit, end_bit - first_bit, table_sets - 1);
  block.low_bits = state_.low_bits.value;
  block.repeats = state_.low_bits.repeats;
}

}  // namespace gunrar::gpu
