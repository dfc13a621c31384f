#include "cuda/rar29/rar29_lister.hpp"

#include <algorithm>
#include <utility>

#include "base/prefetch.hpp"
#include "codec/rar29/header_marks.hpp"

namespace gunrar::gpu {
namespace {

using rar29::LowBits;
using rar29::Next;
using rar29::Parsed;

// Starting the parser and building its tables takes about as long as skimming this many bytes.
constexpr size_t kParserStartBytes = 128;
// A stream's first header may be relative to these.
constexpr rar29::Lengths kZeroLengths{};

// A relative header is applied on the host, most likely to the lengths of the one before. The GPU
// has written both, so no cache holds them.
void prefetch_header(std::span<const Rar29Search::Header> coming) {
  constexpr size_t kAhead = 6;
  if (kAhead + 1 < coming.size() &&
      (coming[kAhead].is_relative || coming[kAhead + 1].is_relative)) {
    for (size_t offset = 0; offset < sizeof(rar29::BlockHeader); offset += kCacheLineBytes) {
      prefetch_line(reinterpret_cast<const char*>(coming[kAhead].whole) + offset);
    }
  }
}

}  // namespace

void Rar29Lister::start_pass(const Wave& wave, const Config& config) {
  config_ = &config;
  coming_headers_ = search_.headers();
  metered_part_ = wave.metered_bytes ? &wave.parts.back() : nullptr;
  skimmed_bytes_ = 0;
}

void Rar29Lister::enter_stream(const CodecState* state, Start start) {
  if (state != nullptr) {
    state_ = static_cast<const Rar29State*>(state)->value;
  } else {
    state_.next = Next::kHeader;
    state_.low_bits = {};
  }
  set_lengths(state != nullptr ? state_.lengths : kZeroLengths);
  is_exact_ = knows_next_ = start == Start::kTrue;
  is_in_gap_ = false;
}

const rar29::State& Rar29Lister::whole_state() {
  state_.lengths = *lengths_;
  return state_;
}

void Rar29Lister::set_lengths(const rar29::Lengths& lengths) {
  lengths_ = &lengths;
  table_set_ = BlockRecord::kNoTables;
}

PartEnd Rar29Lister::list_blocks(const WavePart& part, const PartInput& input, BlockList& blocks) {
  // An empty member need not have even an end marker.
  if (input.end_bit == part.input_offset * 8 && input.is_final && part.room == 0 &&
      part.packed_offset == 0 && input.why_it_ends().ok()) {
    return {.ends_member = true};
  }
  part_ = &part;
  whole_input_ = &input;
  blocks_ = &blocks;
  input_ = {input.wave_bytes, input.first_bit, input.end_bit, input.is_final};
  needs_parser_ = false;
  if (!std::exchange(knows_next_, true)) {
    guess_member_start();
  }
  while (true) {
    if (const Outcome end = step()) {
      return *end;
    }
  }
}

// As follow() would find: each block ends where the next of its part has its header, and the last
// one ends the member.
bool Rar29Lister::are_guesses_confirmed(const Wave& wave) const {
  if (!search_.has_guessed_only_ends || wave.metered_bytes) {
    return false;
  }
  const std::span blocks = wave.blocks.host.first(wave.block_count);
  for (size_t index = 0; index < blocks.size(); ++index) {
    const BlockEnd end = wave.counts->block_ends.host[index];
    const bool ends_block = end.ending == static_cast<uint8_t>(rar29::Ending::kBlock);
    const bool is_last = index + 1 == blocks.size() || blocks[index + 1].part != blocks[index].part;
    if (is_last ? ends_block || end.ending == BlockEnd::kNoEnding
                : !ends_block || round_up(end.bit, 8) != blocks[index].end_bit) {
      return false;
    }
  }
  return true;
}

Rar29Lister::Outcome Rar29Lister::step() {
  if (state_.next != Next::kSymbols) {
    return state_.next == Next::kHeader && take_found_header() ? Outcome() : skim();
  }
  if (const BlockList::Counted* block = find_counted()) {
    if (block->end.bit != input_.bit_offset) {
      return follow(*block);
    }
    needs_parser_ = true;
  }
  const bool prefers_parser = (is_in_gap_ || !blocks_->trusts_guesses()) && may_skim();
  return needs_parser_ || prefers_parser || input_.bit_offset == input_.end_bit ? skim() : guess();
}

// Gaps are usually a few tiny blocks, whose headers lie too close for the search. A guess would
// take a pass for each, so even the early passes skim a little.
bool Rar29Lister::may_skim() const {
  return skimmed_bytes_ < config_->skimmed_bytes / (blocks_->trusts_guesses() ? 16 : 1);
}

// A solid member starts with a header or goes on with the codes and low bits of the one before,
// whose end marker says which. RAR gives each empty member a header, and so hundreds may lie in one
// span, of which the search keeps only the first.
void Rar29Lister::guess_member_start() {
  search_.has_guessed_only_ends = false;
  const uint32_t bit = input_.bit_offset;
  state_.low_bits = {};
  if (!take_found_header()) {
    const bool has_lost_header = bit < input_.end_bit && search_.is_crowded_at(bit) &&
                                 rar29::has_typical_level_code(input_.data + bit / 8);
    state_.next = has_lost_header ? Next::kHeader : Next::kSymbols;
  }
}

// The first found header that starts at `from_bit` or later, if it lies wholly in the part.
Rar29Search::Header* Rar29Lister::next_header(uint32_t from_bit) {
  while (!coming_headers_.empty() && coming_headers_.front().first_bit < from_bit) {
    coming_headers_ = coming_headers_.subspan(1);
    if (blocks_->is_first_pass()) {
      prefetch_header(coming_headers_);
    }
  }
  const bool is_in_part =
      !coming_headers_.empty() && coming_headers_.front().end_bit <= input_.end_bit;
  return is_in_part ? coming_headers_.data() : nullptr;
}

const rar29::Lengths* Rar29Lister::lengths_after(Rar29Search::Header& header) {
  return search_.lengths_after(header, *lengths_, lengths_ != &state_.lengths);
}

// Passes over the header at the current bit, if the search has found one there.
bool Rar29Lister::take_found_header() {
  Rar29Search::Header* header = next_header(input_.bit_offset);
  const rar29::Lengths* lengths = header != nullptr && header->first_bit == input_.bit_offset
                                      ? lengths_after(*header)
                                      : nullptr;
  if (lengths == nullptr) {
    return false;
  }
  set_lengths(*lengths);
  state_.next = Next::kSymbols;
  state_.low_bits = {};
  is_in_gap_ = false;
  input_.bit_offset = header->end_bit;
  return true;
}

// A block that was counted with a wrong LowBits::value will do if no distance used that value. But
// a metered part may go on from any stretch, with the value that the count noted there.
const BlockList::Counted* Rar29Lister::find_counted() {
  const auto* found =
      blocks_->find(*part_, input_.bit_offset, [&](const BlockList::Counted& block) {
        const rar29::Lengths& lengths = search_.lengths_of(block.record.table_set);
        const LowBits assumed = low_bits_of(block.record.context);
        const bool needs_value = low_bits_of(block.end.context).used != 0 || part_ == metered_part_;
        return assumed.repeats == state_.low_bits.repeats &&
               (assumed.value == state_.low_bits.value || !needs_value) &&
               (&lengths == lengths_ || lengths == *lengths_);
      });
  if (found != nullptr) {
    table_set_ = found->record.table_set;
    lengths_ = &search_.lengths_of(table_set_);
  }
  return found;
}

Rar29Lister::Outcome Rar29Lister::follow(const BlockList::Counted& block) {
  blocks_->reuse(block);
  const LowBits after = low_bits_of(block.end.context);
  state_.low_bits = {after.value < LowBits::kAssumed ? after.value : state_.low_bits.value,
                     after.repeats};
  needs_parser_ = block.end.ending == BlockEnd::kNoEnding;
  if (needs_parser_) {
    input_.bit_offset = block.end.bit;
    return std::nullopt;
  }
  const auto ending = static_cast<rar29::Ending>(block.end.ending);
  state_.next = ending == rar29::Ending::kMemberWithinBlock ? Next::kSymbols : Next::kHeader;
  input_.bit_offset = round_up(block.end.bit, 8);
  return ending == rar29::Ending::kBlock ? Outcome() : PartEnd{.ends_member = true};
}

Rar29Lister::Outcome Rar29Lister::guess() {
  const uint32_t first_bit = input_.bit_offset;
  if (!pin_lengths()) {  // first, so that lengths_after() can remember its result
    return PartEnd{.bit = first_bit};
  }
  Rar29Search::Header* header = next_header(first_bit + 1);
  while (header != nullptr && lengths_after(*header) == nullptr) {
    header = next_header(header->first_bit + 1);
  }
  const uint32_t end_bit = header != nullptr ? header->first_bit : input_.end_bit;
  if (!add_block(first_bit, end_bit)) {
    return PartEnd{.bit = first_bit};
  }
  is_exact_ = false;
  input_.bit_offset = end_bit;
  if (header != nullptr) {
    state_.next = Next::kHeader;
    return std::nullopt;
  }
  knows_next_ = false;
  return PartEnd{.ends_member = input_.is_final, .bit = end_bit};
}

// Parses up to the next header or end marker, and passes over it. The literals, matches and records
// before it become a block, which the count takes to its very end. It takes one step of the
// parser, and more while may_skim().
Rar29Lister::Outcome Rar29Lister::skim() {
  const uint32_t first_bit = input_.bit_offset;
  needs_parser_ = false;
  is_in_gap_ = true;
  skimmed_bytes_ += kParserStartBytes;
  parser_.start(whole_state());
  auto unused_matches = lz::RecentMatches<uint64_t>::inherited();
  rar29::NoSink sink;
  uint32_t end_bit = first_bit;
  Parsed parsed = Parsed::kSymbols;
  do {
    parsed = parser_.step(input_, unused_matches, sink);
    if (parsed != Parsed::kSymbols && parsed != Parsed::kRecord) {
      break;
    }
    skimmed_bytes_ += divide_up(input_.bit_offset - end_bit, 8);
    end_bit = input_.bit_offset;
    // A long record ends its block. record() has one byte of flags before the body.
  } while (may_skim() &&
           (parsed == Parsed::kSymbols || parser_.record().size() <= kMaxInnerRecordBytes + 1));
  search_.has_guessed_only_ends &= end_bit == first_bit && (parsed == Parsed::kHeader || is_exact_);
  if (end_bit != first_bit && !add_block(first_bit, end_bit)) {
    return PartEnd{.bit = first_bit};
  }

  state_ = parser_.state();
  if (parsed == Parsed::kHeader) {
    set_lengths(state_.lengths);
  } else if (parsed == Parsed::kNeedsInput) {
    // Doubling keeps the rereading in proportion where a long record does not fit.
    return PartEnd{.bit = end_bit, .needed_bytes = 2 * (input_.end_bit / 8 - end_bit / 8) + 1};
  } else if (parsed == Parsed::kMemberEnd || parsed == Parsed::kNeedsPpmd) {
    return end_member(parsed);
  }
  return std::nullopt;
}

// After PPMd or damage, the state makes the following solid members fail in the same way.
PartEnd Rar29Lister::end_member(Parsed parsed) {
  Member& member = *part_->member;
  if (!is_exact_) {
    knows_next_ = false;  // a later pass decides
  } else if (parsed == Parsed::kMemberEnd) {
    member.fail_input(parser_.has_run_out() ? whole_input_->why_it_ends() : Status());
    member.note_early_end(parser_.fault());
  } else {
    state_.next = Next::kPpmd;
    if (config_->has_fallback) {
      part_->feed->note_cpu_needed({GUNRAR_UNSUPPORTED, "PPMd is decoded on the CPU"});
      return {.ends_member = true, .needs_cpu = true};
    }
    member.fail_input(no_path_for("PPMd compression"));
  }
  return {.ends_member = true};
}

// Returns false if the wave has no room for it.
bool Rar29Lister::add_block(uint32_t first_bit, uint32_t end_bit) {
  if (!pin_lengths() || !search_.has_room_for_table_set()) {
    return false;
  }
  if (table_set_ == BlockRecord::kNoTables) {
    table_set_ = search_.add_table_set(*lengths_);
  }
  return blocks_->add(*part_, {first_bit, end_bit, table_set_,
                               to_context({state_.low_bits.value, state_.low_bits.repeats})});
}

// Moves the lengths to pinned memory unless they are there. Returns false if there is no room.
bool Rar29Lister::pin_lengths() {
  const bool is_pinned = lengths_ != &state_.lengths && lengths_ != &kZeroLengths;
  const rar29::Lengths* pinned = is_pinned ? lengths_ : search_.keep(*lengths_);
  lengths_ = pinned != nullptr ? pinned : lengths_;
  return pinned != nullptr;
}

}  // namespace gunrar::gpu
