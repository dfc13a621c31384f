// The first stage: reads a wave's parts, splits them into blocks and starts the upload.
#pragma once

#include <vector>

#include "codec/rar5/block_split.hpp"
#include "cuda/wave_planner.hpp"
#include "cuda/workspace.hpp"

namespace gunrar::gpu {

class WavePacker {
 public:
  WavePacker(const Config& config, Workspace& space, WorkQueue& workers);

  WavePlanner& planner() { return planner_; }
  // Fills `wave` with the parts of whichever jobs can go on, of which there may be none. Jobs whose
  // parts cannot be packed fail. Returns whether some job has now been packed to its end.
  bool pack(Wave& wave) noexcept;
  // The pipeline has run dry, so the next wave should be small.
  void restart_ramp() { target_bytes_ = config_.first_wave_bytes; }

 private:
  // One read, of a whole part or a slice of a large one.
  struct Read {
    uint32_t part;
    uint32_t offset;  // in the part
    uint32_t size, filled;
    bool opens_member;
    Status fault;
  };

  void plan_reads(const Wave& wave);
  void read_all(const Wave& wave);
  void read(const Wave& wave, Read& read) const;
  void split_all(Wave& wave);
  bool split(Wave& wave, WavePart& part, size_t& next_read);
  bool add_block(Wave& wave, const WavePart& part, const rar5::Block& block);
  Status upload(Wave& wave) const;

  const Config& config_;
  Workspace& space_;
  WorkQueue& workers_;
  WavePlanner planner_;
  size_t target_bytes_;
  std::vector<Read> reads_;
  std::vector<size_t> task_starts_;
  size_t planned_bytes_ = 0, used_bytes_ = 0;
  size_t short_block_count_ = 0;
  uint32_t kept_count_ = 0;
  uint32_t table_set_ = BlockRecord::kNoTables;  // of the stream that is being split
};

}  // namespace gunrar::gpu
