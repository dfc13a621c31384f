// The first stage: has waves planned and read, splits them into blocks and starts their upload.
#pragma once

#include "cuda/rar29_search.hpp"
#include "cuda/rar29_splitter.hpp"
#include "cuda/wave_planner.hpp"
#include "cuda/wave_reader.hpp"
#include "cuda/workspace.hpp"

namespace gunrar::gpu {

// The rest of the pipeline, as the packer sees it.
class WaveExchange {
 public:
  virtual ~WaveExchange() = default;

  // Gives the planner the feeds that have been woken. Returns false once the backend is closing.
  virtual bool take_woken() = 0;
  // These two wait until one is free.
  virtual Wave& claim_wave() = 0;
  virtual WaveCounts& claim_counts() = 0;
  // A wave with nothing in it is free again at once.
  virtual void pass_on(Wave& wave) = 0;
};

class WavePacker {
 public:
  WavePacker(const Config& config, Workspace& space, WorkQueue& workers, WaveExchange& exchange);

  WavePlanner& planner() { return planner_; }
  // Passes on a wave with the parts of whichever jobs can go on, and any waves that are read
  // ahead from there. Jobs whose parts cannot be packed fail. Returns whether some job has now been
  // packed to its end.
  bool pack() noexcept;
  // The pipeline has run dry, so the next wave should be small.
  void restart_ramp() { target_bytes_ = config_.first_wave_bytes; }

 private:
  // A wave that is read before the one before it is known to end where it starts.
  struct Ahead {
    Wave* wave = nullptr;
    Feed* feed = nullptr;
    Cursor start;
  };

  size_t take_target();
  Status upload(Wave& wave);
  Status list_blocks(Wave& wave, size_t turn_waves, Ahead& ahead);
  void split_all(Wave& wave);
  bool split_rar5(Wave& wave, WavePart& part, const PartInput& input);
  void plan_ahead(const Wave& wave, size_t turn_waves, Ahead& ahead);
  bool join(const Wave& wave, const Ahead& ahead);
  void discard(Wave& wave);
  void limit_target(const Wave& wave);

  const Config& config_;
  Workspace& space_;
  WaveExchange& exchange_;
  WavePlanner planner_;
  WorkQueue& workers_;
  std::unique_ptr<WaveReader> reader_, reader_ahead_;
  BlockList blocks_;
  Rar29Search rar29_search_;
  Rar29Splitter rar29_splitter_;
  size_t target_bytes_;
  uint32_t table_set_ = BlockRecord::kNoTables;  // of the RAR5 stream that is being split
};

}  // namespace gunrar::gpu
