// The share of a front end that finds a wave's blocks.
#pragma once

#include "cuda/backend.hpp"
#include "cuda/runtime/arena.hpp"
#include "cuda/wave.hpp"

namespace gunrar::gpu {

class BlockList;

// The packed bytes of one part. Here and in a BlockRecord, bits count from the start of the wave.
struct PartInput {
  // If the bytes are final and yet too few: the failure of the read after them, if any.
  [[nodiscard]] Status why_it_ends() const;

  const uint8_t* wave_bytes;    // with lz::kInputPadding to spare
  uint32_t first_bit, end_bit;  // where the stream goes on, and where the part's bytes end
  bool is_final;                // the member has no more bytes
  const WavePart* part;
  const Status* short_read;  // why a read has given too few of the part's bytes; null if none has
};

// How far a front end has got in a part.
struct PartEnd {
  bool ends_member = false;
  // Otherwise the wave ends here, and the next one goes on from `bit`.
  uint32_t bit = 0;
  size_t needed_bytes = 1;  // see StreamPosition
  // With `ends_member`: the rest is something that only the CPU can decode. Only under
  // Config::has_fallback, and where no guess leads up to it.
  bool needs_cpu = false;
};

// A pass may start from a state and a bit that a first pass over the wave before has only guessed.
// A further pass from the true position then follows.
enum class Start : uint8_t { kTrue, kGuessed };

// A wave has one to itself, from its upload until its last pass is over. So several waves can be
// listed at once, on different threads.
class alignas(kCacheLineBytes) Lister {
 public:
  virtual ~Lister() = default;

  // Takes scratch from the workspace. It may be called again.
  virtual void lay_out(Arena& /*arena*/) {}

  // Has the GPU look for blocks, after the wave's upload on `queue`.
  virtual Status queue_search(const Wave& /*wave*/, const Queue& /*queue*/) { return {}; }
  virtual Status await_search() { return {}; }

  // One pass over a wave is a call of start_pass(), and then one of list_blocks() for each part
  // until one does not end its member. enter_stream() comes before the first part of each stream.
  // It gets Start::kGuessed only under FrontEnd::Traits::takes_guessed_state.
  virtual void start_pass(const Wave& /*wave*/, const Config& /*config*/) {}
  virtual void enter_stream(const CodecState* state, Start start) = 0;
  // Damage is reported to the part's member, but only if no guess leads up to it.
  virtual PartEnd list_blocks(const WavePart& part, const PartInput& input, BlockList& blocks) = 0;
  // The state at the end of the latest part.
  virtual std::shared_ptr<const CodecState> state() = 0;

  // After the count of the first pass: whether a second would list just the same blocks, and report
  // nothing. It may always say no.
  [[nodiscard]] virtual bool are_guesses_confirmed(const Wave& /*wave*/) const { return false; }
};

}  // namespace gunrar::gpu
