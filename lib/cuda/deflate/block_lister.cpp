#include "cuda/deflate/block_lister.hpp"

#include <algorithm>

#include "codec/deflate/block_header.hpp"
#include "codec/deflate/gzip_header.hpp"

namespace gunrar::gpu {
namespace {

using deflate::Symbol;
using Coming = deflate::Framing::Next;
using Step = deflate::Framing::Step;

// A gap of up to this size takes the host less time than a further count takes the GPU.
constexpr uint32_t kShortGapBits = 8 * kKiB;
// Building the tables takes about as long as skimming this many bytes.
constexpr size_t kSkimStartBytes = 256;
// Writers choose fixed codes for little data, unless they always do.
constexpr size_t kUsualFixedFrameBytes = 4 * kKiB;

// The Reader and the Sink of deflate::decode_symbol(), for skimming.
class Skimmer {
 public:
  explicit Skimmer(const deflate::Input& input) : data_(input.data), bit_(input.bit) {}

  void fill() {}
  void top_up() {}
  [[nodiscard]] uint32_t peek() const { return deflate::reverse_bits(next_bits()); }
  void skip(uint32_t count) { bit_ += count; }
  uint32_t take(uint32_t count) {
    const uint32_t value = next_bits() & ((1U << count) - 1);
    skip(count);
    return value;
  }
  [[nodiscard]] uint32_t bit_offset() const { return bit_; }

  void literal(uint32_t /*byte*/) {}
  void match(uint32_t /*distance*/, uint32_t /*length*/) {}

 private:
  [[nodiscard]] uint32_t next_bits() const {
    return static_cast<uint32_t>(deflate::peek_bits(data_, bit_));
  }

  const uint8_t* data_;
  uint32_t bit_;
};

}  // namespace

void DeflateLister::start_pass(const Wave& /*wave*/, const Config& config) {
  config_ = &config;
  coming_headers_ = search_.headers();
  skimmed_bytes_ = 0;
}

PartEnd DeflateLister::list_blocks(const WavePart& part, const PartInput& input,
                                   BlockList& blocks) {
  part_ = &part;
  whole_input_ = &input;
  blocks_ = &blocks;
  input_ = {input.wave_bytes, input.first_bit, input.end_bit, input.is_final};
  framing_ = start_ != nullptr ? start_->framing : deflate::Framing(part.codec);
  is_exact_ = true;
  header_bit_.reset();
  table_set_ = BlockRecord::kCarriedTables;
  cut_bit_ = 0;
  is_at_guessed_cut_ = false;
  while (framing_.next() != Coming::kEnd) {
    if (const Outcome end = framing_.next() == Coming::kSymbols ? take_symbols() : take_framing()) {
      return *end;
    }
  }
  // A failed read between two frames looks like the end of the file.
  if (is_exact_ && part.codec == Codec::kGzip) {
    part.member->fail_input(input.why_it_ends());
  }
  return {.ends_member = true};
}

std::shared_ptr<const CodecState> DeflateLister::state() {
  auto state = std::make_shared<DeflateState>(part_->codec);
  state->framing = framing_;
  if (framing_.next() == Coming::kSymbols) {
    state->lengths = lengths();
  }
  return state;
}

deflate::Lengths DeflateLister::lengths() const {
  deflate::Lengths result{};
  if (framing_.has_fixed_codes()) {
    result = deflate::kFixedLengths;
  } else if (header_bit_) {
    deflate::read_dynamic_header(input_.data, *header_bit_, input_.end_bit,
                                 deflate::kUsedDistanceSymbols,
                                 deflate::StoreLengths{result.data()});
  } else {
    result = start_->lengths;
  }
  return result;
}

// The first found header that starts at `from_bit` or later, if it lies wholly in the part.
const DeflateLister::Header* DeflateLister::next_header(uint32_t from_bit) {
  while (!coming_headers_.empty() && coming_headers_.front().first_bit < from_bit) {
    coming_headers_ = coming_headers_.subspan(1);
  }
  const Header* header = coming_headers_.empty() ? nullptr : coming_headers_.data();
  return header != nullptr && header->first_bit + header->bit_count <= input_.end_bit ? header
                                                                                      : nullptr;
}

// The host never reads a header that the search has found.
DeflateLister::Outcome DeflateLister::take_framing() {
  const uint32_t first_bit = input_.bit;
  if (const Header* header =
          framing_.next() == Coming::kBlockHeader ? next_header(first_bit) : nullptr;
      header != nullptr && header->first_bit == first_bit) {
    input_.bit += header->bit_count;
    framing_.start_symbols(header->is_last, false);
    start_block(first_bit);
    return std::nullopt;
  }
  const deflate::Framing before = framing_;
  deflate::Lengths unused;
  const Step step = framing_.step(input_, unused);
  bool has_room = true;
  switch (step.kind) {
    case Step::kNothing:
      if (framing_.next() == Coming::kSymbols) {
        start_block(first_bit);
      }
      break;
    case Step::kStoredBytes:
      has_room = add_stored(first_bit, before);
      break;
    case Step::kFrameEnd:
      has_room = blocks_->end_frame(*part_, step.check);
      break;
    case Step::kNeedsInput:
    case Step::kCutOff:
      return lack_input(step.needed_bytes);
    case Step::kFault:
      return fail(step.fault);
  }
  if (!has_room) {
    framing_ = before;
    return PartEnd{.bit = first_bit};
  }
  return std::nullopt;
}

void DeflateLister::start_block(uint32_t header_bit) {
  const bool is_fixed = framing_.has_fixed_codes();
  header_bit_ = is_fixed ? std::nullopt : std::optional(header_bit);
  table_set_ = is_fixed ? std::optional(BlockRecord::kCarriedTables) : std::nullopt;
  cut_bit_ = 0;
  is_at_guessed_cut_ = false;
}

// Lists the bytes from `first_bit` to the current bit. Returns false if the wave has no room.
bool DeflateLister::add_stored(uint32_t first_bit, const deflate::Framing& before) {
  const BlockList::NewBlock raw{
      .first_bit = first_bit,
      .end_bit = input_.bit,
      .table_set = before.stored_left(),
      .context = DeflateContext{0, false, before.is_last_block()}.packed(),
      .kind = BlockKind::kRaw,
      .is_end_known = true};
  const BlockList::Counted* counted =
      blocks_->find(*part_, first_bit, [&](const BlockList::Counted& block) {
        return block.record.kind == raw.kind && block.record.table_set == raw.table_set &&
               block.record.context == raw.context;
      });
  if (counted != nullptr) {
    blocks_->reuse(*counted);
  }
  return counted != nullptr || blocks_->add(*part_, raw);
}

// That of a record which starts at the current bit.
uint16_t DeflateLister::context() const {
  return DeflateContext{.header_bits = table_set_ || !header_bit_ ? 0 : input_.bit - *header_bit_,
                        .is_fixed = framing_.has_fixed_codes(),
                        .is_last = framing_.is_last_block()}
      .packed();
}

// A record that starts at a cut has found its own first symbol, which has to be the current one.
const BlockList::Counted* DeflateLister::find_counted(uint32_t first_bit, BlockKind kind) {
  return blocks_->find(*part_, first_bit, [&](const BlockList::Counted& block) {
    return block.record.kind == kind && block.record.context == context() &&
           block.record.table_set == table_set_.value_or(block.record.table_set) &&
           (is_at_guessed_cut_ || first_bit - block.end.early_bits == input_.bit);
  });
}

DeflateLister::Outcome DeflateLister::take_symbols() {
  if (const BlockList::Counted* block =
          is_at_guessed_cut_ ? nullptr : find_counted(input_.bit, BlockKind::kSymbols)) {
    if (block->end.bit != input_.bit) {
      return follow(*block);
    }
    cut_bit_ = block->record.end_bit;  // not even its first symbol fitted
  }
  if (std::max(input_.bit, cut_bit_) == input_.end_bit) {
    return lack_input(divide_up(deflate::kMaxSymbolBits, 8) + 1);
  }
  if (const BlockList::Counted* block =
          cut_bit_ != 0 ? find_counted(cut_bit_, BlockKind::kAfterCut) : nullptr) {
    return follow(*block);
  }
  const Header* header = next_header(std::max(input_.bit, cut_bit_) + 1);
  const uint32_t likely_end_bit = header != nullptr ? header->first_bit : input_.end_bit;
  return should_skim(likely_end_bit - input_.bit) ? skim() : guess(likely_end_bit);
}

DeflateLister::Outcome DeflateLister::follow(const BlockList::Counted& block) {
  blocks_->reuse(block);
  table_set_ = block.record.table_set;
  return reach({static_cast<Symbol::Kind>(block.end.ending), block.end.bit}, block.record.end_bit);
}

// Moves to where decoding has stopped, in a record that ends at `record_end_bit`.
DeflateLister::Outcome DeflateLister::reach(const Symbol& stop, uint32_t record_end_bit) {
  input_.bit = stop.bit;
  is_at_guessed_cut_ = false;
  cut_bit_ = record_end_bit;
  if (stop.kind == Symbol::kInvalid) {
    return fail(invalid_data());
  }
  if (stop.kind == Symbol::kEnd) {
    framing_.end_block();
  }
  return std::nullopt;
}

bool DeflateLister::should_skim(uint32_t likely_bits) const {
  if (is_at_guessed_cut_ || blocks_->is_first_pass()) {
    return false;
  }
  return blocks_->trusts_guesses()
             ? likely_bits <= kShortGapBits && skimmed_bytes_ < config_->skimmed_bytes / 16
             : skimmed_bytes_ < config_->skimmed_bytes;
}

// Decodes until the block or the input ends, or the pass has skimmed enough.
DeflateLister::Outcome DeflateLister::skim() {
  const deflate::Lengths own_lengths = lengths();
  skim_tables_.main.build(own_lengths.data());
  skim_tables_.distance.build(&own_lengths[deflate::kMainSymbols]);
  const uint64_t last_bit = input_.bit + 8 * (config_->skimmed_bytes - skimmed_bytes_);
  const bool joins_fixed_blocks = framing_.has_fixed_codes() && !framing_.is_last_block();
  Skimmer skimmer(input_);
  Symbol symbol{};
  do {
    symbol =
        deflate::decode_symbol(skim_tables_, skimmer, input_.end_bit, joins_fixed_blocks, skimmer);
  } while (symbol.kind == Symbol::kOutput && symbol.bit < last_bit);
  skimmed_bytes_ += kSkimStartBytes + (symbol.bit - input_.bit) / 8;
  if (symbol.bit != input_.bit && !add_symbols(symbol.bit, true)) {
    return PartEnd{.bit = input_.bit};
  }
  return reach(symbol, symbol.kind == Symbol::kCutOff ? input_.end_bit : symbol.bit);
}

// Cuts lie at multiples of Config::cut_bytes, so a later pass that has to guess one record again
// comes to the same cut, and reuses the records after it.
DeflateLister::Outcome DeflateLister::guess(uint32_t likely_end_bit) {
  const auto cut_step = static_cast<uint32_t>(8 * config_->cut_bytes);
  const std::optional<uint32_t> frame_bit = find_next_frame(likely_end_bit);
  const bool cuts = !frame_bit && likely_end_bit - input_.bit > 2 * cut_step;
  const auto end_bit = cuts ? static_cast<uint32_t>(round_up(input_.bit + cut_step / 2, cut_step))
                            : frame_bit.value_or(likely_end_bit);
  if (!add_symbols(end_bit, false)) {
    return PartEnd{.bit = input_.bit};
  }
  is_exact_ = false;
  input_.bit = cut_bit_ = end_bit;
  is_at_guessed_cut_ = cuts;
  if (!cuts) {
    framing_.expect(frame_bit ? Coming::kFrameHeader : Coming::kBlockHeader);
  }
  return std::nullopt;
}

// The search misses a tiny frame, since its block has fixed codes. Each of a run of them would take
// a pass, so a fixed block is guessed to end before the next frame's magic bytes, if those are
// near.
std::optional<uint32_t> DeflateLister::find_next_frame(uint32_t end_bit) const {
  if (part_->codec != Codec::kGzip || !framing_.has_fixed_codes() || cut_bit_ != 0) {
    return std::nullopt;
  }
  const size_t first = input_.bit / 8 + 1;
  const std::string_view near(reinterpret_cast<const char*>(input_.data),
                              std::min<size_t>(end_bit / 8, first + kUsualFixedFrameBytes));
  const size_t found = near.find(deflate::kGzipMagic, first);
  return found != std::string_view::npos ? std::optional<uint32_t>(8 * found) : std::nullopt;
}

// Lists the symbols from the current bit on. Returns false if the wave has no room.
bool DeflateLister::add_symbols(uint32_t end_bit, bool is_end_known) {
  const uint32_t table_set = table_set_.value_or(blocks_->unused_table_set());
  if (!blocks_->add(*part_,
                    {.first_bit = input_.bit,
                     .end_bit = end_bit,
                     .table_set = table_set,
                     .context = context(),
                     .kind = is_at_guessed_cut_ ? BlockKind::kAfterCut : BlockKind::kSymbols,
                     .is_end_known = is_end_known})) {
    return false;
  }
  table_set_ = table_set;
  return true;
}

DeflateLister::Outcome DeflateLister::lack_input(size_t needed_bytes) {
  if (!input_.is_final) {
    return PartEnd{.bit = input_.bit, .needed_bytes = needed_bytes};
  }
  if (is_exact_) {
    part_->member->fail_input(whole_input_->why_it_ends());
    part_->member->fail_input(framing_.cut_off());
  }
  return PartEnd{.ends_member = true};
}

// After a guess, the fault may lie in the guess. The pass then guesses on from the next header.
DeflateLister::Outcome DeflateLister::fail(const Status& cause) {
  if (is_exact_) {
    part_->member->fail_input(cause);
  } else if (const Header* header = next_header(input_.bit + 1)) {
    input_.bit = header->first_bit;
    framing_.expect(Coming::kBlockHeader);
    return std::nullopt;
  }
  return PartEnd{.ends_member = true};
}

}  // namespace gunrar::gpu
