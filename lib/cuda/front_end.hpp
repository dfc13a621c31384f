// All that the GPU backend asks of a codec. docs/gpu.md says how to add one.
#pragma once

#include "cuda/lister.hpp"

namespace gunrar::gpu {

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
    // Whether a pass may have a Start::kGuessed.
    bool takes_guessed_state = false;
  };

  explicit FrontEnd(const Traits& own) : traits(own) {}
  virtual ~FrontEnd() = default;

  // ---- When the backend starts ----

  // Loads the kernels.
  virtual Status open() = 0;
  // Makes `count` listers, with scratch from the workspace. It may be called again.
  void lay_out(Arena& arena, size_t count) {
    listers_.resize(count);
    for (std::unique_ptr<Lister>& lister : listers_) {
      lister = make_lister();
      lister->lay_out(arena);
    }
  }

  // ---- On the packer's thread ----

  [[nodiscard]] Lister& lister(size_t number) const { return *listers_[number]; }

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
  [[nodiscard]] virtual std::unique_ptr<Lister> make_lister() const = 0;

  std::vector<std::unique_ptr<Lister>> listers_;
};

// Gives the front end for a codec, or says why there is none.
using FindFrontEnd = std::function<Result<FrontEnd*>(Codec)>;

// The registry, in front_ends.cpp: the one place outside their own folders that names codecs.
using FrontEnds = std::vector<std::unique_ptr<FrontEnd>>;
FrontEnds make_front_ends();
Result<FrontEnd*> find_front_end(const FrontEnds& all, Codec codec);

}  // namespace gunrar::gpu
