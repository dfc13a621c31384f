// Lists the blocks of a Deflate stream, in the passes that BlockList describes.
#pragma once

#include "codec/deflate/framing.hpp"
#include "codec/deflate/symbol_step.hpp"
#include "cuda/deflate/search.hpp"
#include "cuda/lister.hpp"
#include "cuda/pack/block_list.hpp"

namespace gunrar::gpu {

struct DeflateState final : CodecState {
  explicit DeflateState(Codec codec) : framing(codec) {}

  deflate::Framing framing;
  deflate::Lengths lengths{};  // if the symbols of a dynamic block come next
};

// The host walks all that lies between the symbols of two blocks with a deflate::Framing, so stored
// blocks, flushes and gzip's frames need no guess once the end of the block before them is known.
// For symbols, it takes the first of three ways that applies:
//
// 1. follow() a record that has been counted, to its true end.
// 2. skim(): decode them on the host, if they fill a short gap or guesses have kept failing.
// 3. guess() that they end where the search has found the next header. A long block is cut into
//    several records, so that it has several thread blocks.
class DeflateLister final : public Lister {
 public:
  void lay_out(Arena& arena) override { search_.lay_out(arena); }
  Status queue_search(const Wave& wave, const Queue& queue) override {
    return search_.start(wave, queue);
  }
  Status await_search() override { return search_.wait(); }
  void start_pass(const Wave& wave, const Config& config) override;
  // A stream has one member.
  void enter_stream(const CodecState* state, Start /*start*/) override {
    start_ = static_cast<const DeflateState*>(state);
  }
  PartEnd list_blocks(const WavePart& part, const PartInput& input, BlockList& blocks) override;
  std::shared_ptr<const CodecState> state() override;

 private:
  using Header = DeflateSearchView::Header;
  // The steps return nothing if the part goes on.
  using Outcome = std::optional<PartEnd>;

  Outcome take_framing();
  void start_block(uint32_t header_bit);
  bool add_stored(uint32_t first_bit, const deflate::Framing& before);
  Outcome take_symbols();
  const BlockList::Counted* find_counted(uint32_t first_bit, BlockKind kind);
  Outcome follow(const BlockList::Counted& block);
  Outcome reach(const deflate::Symbol& stop, uint32_t record_end_bit);
  [[nodiscard]] bool should_skim(uint32_t likely_bits) const;
  Outcome skim();
  Outcome guess(uint32_t likely_end_bit);
  [[nodiscard]] std::optional<uint32_t> find_next_frame(uint32_t end_bit) const;
  bool add_symbols(uint32_t end_bit, bool is_end_known);
  const Header* next_header(uint32_t from_bit);
  [[nodiscard]] uint16_t context() const;
  [[nodiscard]] deflate::Lengths lengths() const;
  Outcome lack_input(size_t needed_bytes);
  Outcome fail(const Status& cause);

  DeflateSearch search_;

  // Of the pass.
  const Config* config_ = nullptr;
  std::span<const Header> coming_headers_;
  size_t skimmed_bytes_ = 0;

  // Of the part.
  const WavePart* part_ = nullptr;
  const PartInput* whole_input_ = nullptr;
  const DeflateState* start_ = nullptr;  // null at the start of a stream
  BlockList* blocks_ = nullptr;
  deflate::Input input_{};
  deflate::Framing framing_{Codec::kDeflate};
  bool is_exact_ = true;  // no guess leads up to here

  // Of the block whose symbols come next.
  std::optional<uint32_t> header_bit_;  // if it is dynamic, and starts in this wave
  std::optional<uint32_t> table_set_;   // nothing until a record has its header
  // Where its latest record ends, or 0. The symbol at the current bit did not fit before that.
  uint32_t cut_bit_ = 0;
  bool is_at_guessed_cut_ = false;  // the current bit is `cut_bit_`, and may lie within a symbol

  deflate::Tables skim_tables_{};
};

}  // namespace gunrar::gpu
