// The first stage: reads a wave's parts, splits them into blocks and starts the upload.
#pragma once

#include <functional>
#include <vector>

#include "cuda/rar29_confirmer.hpp"
#include "cuda/wave_planner.hpp"
#include "cuda/workspace.hpp"

namespace gunrar::gpu {

class WavePacker {
 public:
  WavePacker(const Config& config, Workspace& space, WorkQueue& workers,
             std::function<WaveCounts&()> claim_counts);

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
    // RAR 2.9: the headers that were found in it, among those of its task.
    std::span<const rar29::BlockHeader> headers{};
  };

  void plan_reads(const Wave& wave);
  void read_all(const Wave& wave);
  void read(const Wave& wave, Read& read) const;
  void find_headers(const Wave& wave);
  void split_all(Wave& wave);
  bool split(Wave& wave, WavePart& part, size_t& next_read);
  bool split_rar5(Wave& wave, WavePart& part, const PartInput& input);
  Status confirm(Wave& wave);
  void adjust_target(const Wave& wave);

  const Config& config_;
  Workspace& space_;
  WorkQueue& workers_;
  const std::function<WaveCounts&()> claim_counts_;
  WavePlanner planner_;
  BlockList blocks_;
  Rar29Splitter rar29_splitter_;
  size_t target_bytes_;
  std::vector<Read> reads_;
  std::vector<size_t> task_starts_;
  size_t planned_bytes_ = 0;
  bool has_rar29_parts_ = false;
  std::vector<std::vector<rar29::BlockHeader>> headers_by_task_;
  std::vector<std::span<const rar29::BlockHeader>> part_headers_;
  uint32_t table_set_ = BlockRecord::kNoTables;  // of the RAR5 stream that is being split
};

}  // namespace gunrar::gpu
