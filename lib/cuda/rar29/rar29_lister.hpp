// Lists the blocks of a RAR 2.9 stream, in the passes that BlockList describes.
#pragma once

#include "codec/rar29/parser.hpp"
#include "cuda/lister.hpp"
#include "cuda/pack/block_list.hpp"
#include "cuda/rar29/search.hpp"

namespace gunrar::gpu {

struct Rar29State final : CodecState {
  explicit Rar29State(const rar29::State& state) : value(state) {}

  rar29::State value;
};

// At each place, a pass takes the first of three ways that applies:
//
// 1. follow() a block that has been counted, to its true end.
// 2. guess() that a block ends where the search found the next header.
// 3. skim(): run the CPU's parser. That deals with all that is out of the ordinary: headers that
//    the search missed, long filter records, PPMd, damage and the end of the input. In a gap, and
//    once guesses have kept failing, it also takes the place of guess() for a while.
class Rar29Lister final : public Lister {
 public:
  void lay_out(Arena& arena) override { search_.lay_out(arena); }
  Status queue_search(const Wave& wave, const Queue& queue) override {
    return search_.start(wave, queue);
  }
  Status await_search() override { return search_.wait(); }
  void start_pass(const Wave& wave, const Config& config) override;
  void enter_stream(const CodecState* state, Start start) override;
  PartEnd list_blocks(const WavePart& part, const PartInput& input, BlockList& blocks) override;
  std::shared_ptr<const CodecState> state() override {
    return std::make_shared<Rar29State>(whole_state());
  }
  [[nodiscard]] bool are_guesses_confirmed(const Wave& wave) const override;

  Rar29Search& search() { return search_; }

 private:
  // The steps return nothing if the part goes on.
  using Outcome = std::optional<PartEnd>;

  Outcome step();
  void guess_member_start();
  Rar29Search::Header* next_header(uint32_t from_bit);
  const rar29::Lengths* lengths_after(Rar29Search::Header& header);
  bool take_found_header();
  void set_lengths(const rar29::Lengths& lengths);
  const BlockList::Counted* find_counted();
  Outcome follow(const BlockList::Counted& block);
  Outcome guess();
  [[nodiscard]] bool may_skim() const;
  Outcome skim();
  PartEnd end_member(rar29::Parsed parsed);
  bool add_block(uint32_t first_bit, uint32_t end_bit);
  bool pin_lengths();
  const rar29::State& whole_state();

  Rar29Search search_;

  // Of the pass.
  const Config* config_ = nullptr;
  std::span<Rar29Search::Header> coming_headers_;
  const WavePart* metered_part_ = nullptr;
  size_t skimmed_bytes_ = 0;

  // Of the stream. Its code lengths are *lengths_, which spares copying them at each header.
  rar29::State state_;
  const rar29::Lengths* lengths_ = &state_.lengths;
  uint32_t table_set_ = BlockRecord::kNoTables;  // one that has those lengths, if any is known
  bool is_exact_ = true;                         // no guess leads up to here
  bool knows_next_ = true;  // false after a member whose last block was guessed
  bool is_in_gap_ = false;  // the parser has been needed since the latest found header

  // Of the part.
  const WavePart* part_ = nullptr;
  const PartInput* whole_input_ = nullptr;
  BlockList* blocks_ = nullptr;
  rar29::Input input_{};
  bool needs_parser_ = false;  // the count stopped here without meeting an end marker

  rar29::Parser parser_;
};

}  // namespace gunrar::gpu
