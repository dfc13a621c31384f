// The first stage: has waves planned, read, uploaded and split into blocks.
#pragma once

#include <optional>

#include "cuda/pack/wave_planner.hpp"
#include "cuda/pack/wave_splitter.hpp"
#include "scheduling/scheduler.hpp"

namespace gunrar::gpu {

// The rest of the pipeline, as the packer sees it.
class WaveExchange {
 public:
  virtual ~WaveExchange() = default;

  // Gives the planner the feeds that have been woken. Returns false once the backend is closing.
  virtual bool take_woken() = 0;
  virtual bool has_free_wave() = 0;
  // These two wait until one is free.
  virtual Wave& claim_wave() = 0;
  virtual WaveCounts& claim_counts() = 0;
  // A wave with nothing in it is free again at once.
  virtual void pass_on(Wave& wave) = 0;
};

// Where a wave ends is known only once it is split, and the next should be on its way by then. So
// the packer speculates, by one rule: a wave is planned from a predicted position, and is then
// committed or mended.
//
// - A wave is read and uploaded from the position that the planner predicts for the end of the wave
//   before. If that is the start of a stream, no codec state is missing, and it can be split too.
//   Some front ends also make a first pass from a state that is only guessed.
// - When the wave before is committed, the true position is known. If the wave holds the bytes
//   there, it starts from them. If not, it is discarded, with those after it, and planned again.
// - Its blocks are mended until they are exact (see BlockList), and it is committed.
//
// Only the commit changes a feed, so a wrong prediction costs nothing but time.
class WavePacker {
 public:
  WavePacker(const Config& config, Workspace& space, FindFrontEnd find_front_end,
             WorkQueue& workers, WaveExchange& exchange);

  WavePlanner& planner() { return planner_; }
  // Passes on a wave with the parts of whichever jobs can go on, and the waves that are predicted
  // from there. Jobs whose parts cannot be packed fail. Returns whether some job has been packed to
  // its end.
  bool pack() noexcept;
  // The pipeline has run dry, so the next wave should be small.
  void restart_ramp() { target_bytes_ = config_.first_wave_bytes; }

 private:
  // A wave that has been planned and not yet committed.
  struct Pending {
    // What has been started for it, each after the one before.
    enum class Progress : uint8_t { kPlanned, kReading, kUploading, kListing, kListed };

    Pending(const Config& config, const Workspace& space, WorkQueue& workers)
        : reader(workers), splitter(config, space, reader) {}

    void abandon_tasks() noexcept {
      reading.abandon();
      first_pass.abandon();
    }

    Wave* wave = nullptr;
    Progress progress = Progress::kPlanned;
    WaveReader reader;
    WaveSplitter splitter;
    Status first_pass_outcome;
    Task reading, first_pass;
  };
  using Progress = Pending::Progress;

  Pending& claim_pending();
  size_t take_target();
  Status settle_first();
  Status predict(size_t most_pending);
  Status start_reading(size_t index);
  bool take_lister(size_t index);
  void hand_to_worker(Pending& pending, std::function<Status()> work);
  static Status finish_reading(Pending& pending);
  Status upload_read_waves();
  Status upload(Wave& wave) const;
  [[nodiscard]] bool may_count_second() const;
  Status split_second_early();
  void start_first_pass(Pending& pending, const StreamPosition& start, Start kind);
  Status end_first_pass(Pending& pending);
  [[nodiscard]] bool does_second_hold(const StreamPosition& end) const;
  void discard_from(size_t index);
  void limit_target(const Wave& wave);

  const Config& config_;
  Workspace& space_;
  WaveExchange& exchange_;
  WavePlanner planner_;
  WorkQueue& workers_;
  // The first `pending_count_` have waves, in order. All but the first are predicted.
  std::vector<std::unique_ptr<Pending>> pending_;
  size_t pending_count_ = 0;
  std::optional<Scheduler::ReservedPermits> reserved_permits_;  // while waves are predicted
  size_t turn_waves_ = 0;    // how many the job has had in a row, the first pending one included
  size_t passed_count_ = 0;  // of all the waves that have been first
  size_t target_bytes_;      // for the next wave
};

}  // namespace gunrar::gpu
