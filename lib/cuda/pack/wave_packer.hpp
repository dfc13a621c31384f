// The first stage: has waves planned and read, splits them into blocks and starts their upload.
#pragma once

#include <deque>

#include "cuda/pack/wave_planner.hpp"
#include "cuda/pack/wave_reader.hpp"
#include "cuda/rar29/rar29_search.hpp"
#include "cuda/rar29/rar29_splitter.hpp"
#include "cuda/runtime/workspace.hpp"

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
  // A wave in the packer's hands. All but the first are planned and read before the one before them
  // is known to end where they start.
  struct Held {
    explicit Held(WorkQueue& workers) : reader(workers) {}

    Wave* wave = nullptr;
    WaveReader reader;
    Rar29Search* search = nullptr;
    Cursor start;
    // Where it ends, if it has been split before the wave that precedes it was confirmed.
    std::optional<Cursor> early_end;
    Task reading;
    bool has_begun_reading = false, is_uploaded = false;
  };

  Held& hold(Wave& wave);
  void pass_on_first();
  void drop_from(size_t place);
  size_t take_target();
  Status start_reading(Held& held);
  static Status finish_reading(Held& held);
  Status upload(Held& held);
  Status upload_read_waves(size_t end_place);
  Status list_blocks();
  Status split(Held& held);
  Status split_second_early();
  void split_all(Held& held);
  bool split_rar5(Wave& wave, WavePart& part, const PartInput& input);
  Status plan_ahead(size_t most_held);
  bool join();
  void limit_target(const Wave& wave);

  const Config& config_;
  Workspace& space_;
  WaveExchange& exchange_;
  WavePlanner planner_;
  WorkQueue& workers_;
  std::deque<Held> places_;
  // The first `held_count_` have waves, in order.
  std::vector<Held*> held_;
  size_t held_count_ = 0;
  size_t turn_waves_ = 0;  // how many the job has had in a row, the first held one included
  std::optional<Scheduler::Loan> spared_threads_;
  BlockList blocks_;
  // They are used in turn, so no more waves are uploaded and not yet split than there are of these.
  std::deque<Rar29Search> searches_;
  size_t search_count_ = 0;
  Rar29Splitter rar29_splitter_;
  size_t target_bytes_;
  uint32_t table_set_ = BlockRecord::kNoTables;  // of the RAR5 stream that is being split
};

}  // namespace gunrar::gpu
