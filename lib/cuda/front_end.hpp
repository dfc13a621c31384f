// All that the GPU backend asks of a codec. docs/gpu.md says how to add one.
#pragma once

#include "cuda/backend.hpp"
#include "cuda/runtime/arena.hpp"
#include "cuda/wave.hpp"

namespace gunrar::gpu {

class BlockList;

// The packed bytes of one part. Here and in a BlockRecord, bits count from the start of the wave.
struct PartInput {
  const uint8_t* wave_bytes;    // with lz::kInputPadding to spare
  uint32_t first_bit, end_bit;  // where the stream goes on, and where the part's bytes end
  bool is_final;                // the member has no more bytes
  // If they are final and yet too few: the failure of the read after them, if any.
  std::function<Status()> why_it_ends;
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

// Where a stream goes on after a metered part was cut short. A codec that cannot start at the
// stretch of the cut names an earlier one of the same block. The next wave counts the block again,
// which gives the same stretches, and passes over those before the cut.
struct ResumePoint {
  uint32_t stretch;  // in the wave
  uint32_t bit;
  size_t needed_bytes;
  std::shared_ptr<const CodecState> state;
};

// It finds a codec's blocks and decodes their symbols. The stages after `emit` see only tokens and
// filters. All parts of a wave have the same front end.
class FrontEnd {
 public:
  struct Traits {
    // Whether only the count can tell where a block ends. BlockList has the consequences.
    bool guesses_ends;
    // A wave usually ends within this many bytes of the end of its input.
    uint32_t overlap_bytes;
    // Whether it has enter_guessed_stream().
    bool takes_guessed_state = false;
  };

  explicit FrontEnd(const Traits& own) : traits(own) {}
  virtual ~FrontEnd() = default;

  // ---- When the backend starts ----

  // Loads the kernels. `config` outlives the front end.
  virtual Status open(const Config& config) = 0;
  // Takes scratch from the workspace, for `searches` waves at once. It may be called again.
  virtual void lay_out(Arena& /*arena*/, size_t /*searches*/) {}

  // ---- On the packer's thread ----

  // Has the GPU look for blocks, after the wave's upload on `queue`. The scratch numbered
  // Wave::search belongs to this wave until its last pass is over.
  virtual Status queue_search(const Wave& /*wave*/, const Queue& /*queue*/) { return {}; }
  virtual Status await_search(const Wave& /*wave*/) { return {}; }

  // One pass over a wave is a call of start_pass(), and then one of list_blocks() for each part
  // until one does not end its member. enter_stream() comes before the first part of each stream.
  // A worker may make the pass in the packer's place, so these do not call CUDA.
  virtual void start_pass(const Wave& /*wave*/) {}
  virtual void enter_stream(const CodecState* state) = 0;
  // The same where the state, and the bit, are only what a first pass over the wave before has
  // guessed. A further pass from the true position follows.
  virtual void enter_guessed_stream(const CodecState* /*state*/) {}
  // Damage is reported to the part's member, but only if no guess leads up to it.
  virtual PartEnd list_blocks(const WavePart& part, const PartInput& input, BlockList& blocks) = 0;
  // The state at the end of the latest part.
  virtual std::shared_ptr<const CodecState> state() = 0;

  // After the count of the first pass: whether a second would list just the same blocks, and report
  // nothing. It may always say no.
  [[nodiscard]] virtual bool are_guesses_confirmed(const Wave& /*wave*/) const { return false; }

  // Queues the `count` kernel on wave.counts->queue, after whatever gives it its table sets. If the
  // codec guesses, the packer calls this after each pass. If not, it is called once for each wave,
  // in their order, on any thread.
  virtual Status queue_count(const Wave& wave) = 0;

  // ---- On the decoder's thread ----

  // For a cut before `stretch`, which lies in the last part's block numbered `block`.
  [[nodiscard]] virtual Result<ResumePoint> resume_at(const Wave& wave, uint32_t block,
                                                      uint32_t stretch) const = 0;
  virtual Status queue_emit(const WaveView& wave, const SlabView& slab, const Queue& queue) = 0;
  // Copies to Slab::filter_records whatever declare_filter() needs of the wave's packed bytes,
  // which may be gone by then.
  virtual Status keep_filter_records(const Wave& /*wave*/, Slab& /*slab*/) const { return {}; }

  // ---- On the finisher's thread ----

  // Adds a filter that `emit` has found, at `position` in its member, to stream.filters.
  virtual Status declare_filter(const Slab& /*slab*/, StreamState& /*stream*/,
                                uint64_t /*position*/, const lz::FilterCode& /*code*/) const {
    return invalid_data();
  }

  const Traits traits;

 private:
  // The planner reads `traits` for each member, while a pass changes the fields of a derived class.
  [[maybe_unused]] CacheLineGap gap_;
};

// Gives the front end for a codec, or says why there is none.
using FindFrontEnd = std::function<Result<FrontEnd*>(Codec)>;

// The registry, in front_ends.cpp: the one place outside their own folders that names codecs.
using FrontEnds = std::vector<std::unique_ptr<FrontEnd>>;
FrontEnds make_front_ends();
Result<FrontEnd*> find_front_end(const FrontEnds& all, Codec codec);

}  // namespace gunrar::gpu
