// RAR 2.9 on the GPU. docs/rar29.md describes the format and the method.
#pragma once

#include <deque>

#include "codec/rar29/parser.hpp"
#include "cuda/front_end.hpp"
#include "cuda/pack/block_list.hpp"
#include "cuda/rar29/search.hpp"

namespace gunrar::gpu {

struct Rar29State final : CodecState {
  explicit Rar29State(const rar29::State& state) : value(state) {}

  rar29::State value;
};

// It lists blocks in the passes that BlockList describes. At each place, a pass takes the first of
// three ways that applies, which are in splitter.cpp:
//
// 1. follow() a block that has been counted, to its true end.
// 2. guess() that a block ends where the search found the next header.
// 3. skim(): run the CPU's parser. That deals with all that is out of the ordinary: headers that
//    the search missed, long filter records, PPMd, damage and the end of the input. In a gap, and
//    once guesses have kept failing, it also takes the place of guess() for a while.
class Rar29FrontEnd final : public FrontEnd {
 public:
  // A wave ends before a symbol, a record or a header that is cut off.
  Rar29FrontEnd()
      : FrontEnd({.guesses_ends = true, .overlap_bytes = 1200, .takes_guessed_state = true}) {}

  Status open(const Config& config) override;
  void lay_out(Arena& arena, size_t searches) override;
  Status queue_search(const Wave& wave, const Queue& queue) override {
    return searches_[wave.search].start(wave, queue);
  }
  Status await_search(const Wave& wave) override { return searches_[wave.search].wait(); }
  void start_pass(const Wave& wave) override;
  void enter_stream(const CodecState* state) override;
  void enter_guessed_stream(const CodecState* state) override;
  PartEnd list_blocks(const WavePart& part, const PartInput& input, BlockList& blocks) override;
  std::shared_ptr<const CodecState> state() override {
    return std::make_shared<Rar29State>(whole_state());
  }
  [[nodiscard]] bool are_guesses_confirmed(const Wave& wave) const override;
  Status queue_count(const Wave& wave) override;
  [[nodiscard]] Result<ResumePoint> resume_at(const Wave& wave, uint32_t block,
                                              uint32_t stretch) const override;
  Status queue_emit(const WaveView& wave, const SlabView& slab, const Queue& queue) override {
    return check(emit_rar29(wave, slab, queue.get()));
  }
  Status keep_filter_records(const Wave& wave, Slab& slab) const override;
  Status declare_filter(const Slab& slab, StreamState& stream, uint64_t position,
                        const lz::FilterCode& code) const override;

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

  const Config* config_ = nullptr;
  std::deque<Rar29Search> searches_;

  // Of the pass.
  Rar29Search* search_ = nullptr;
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
