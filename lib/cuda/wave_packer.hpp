// The first stage: reads members into a wave, splits them into blocks and starts the upload.
#pragma once

#include <deque>
#include <vector>

#include "cuda/workspace.hpp"

namespace gunrar::gpu {

class WavePacker {
 public:
  WavePacker(const Config& config, Workspace& space, ThreadPool& pool);

  // Fills `wave` from the front of `streams`, and removes those that it finishes. What fails
  // becomes the failure of the wave's parts.
  void pack(std::deque<Stream*>& streams, Wave& wave) noexcept;
  // The pipeline has run dry, so the next wave should be small.
  void restart_ramp();

 private:
  // Where the first stream goes on.
  struct Cursor {
    size_t member = 0;
    uint64_t packed_offset = 0;
    size_t needed_bytes = rar5::kMaxBlockHeaderBytes;
    bool stream_has_parts = false;
    bool stream_has_blocks = false;
    uint32_t table_set = BlockRecord::kNoTables;
  };
  // One read, of a whole part or a slice of a large one.
  struct Read {
    Member* member;
    uint64_t packed_offset;
    uint32_t wave_offset, size;
    uint32_t filled;
    bool opens_member;
    Status fault;
  };

  void plan(const std::deque<Stream*>& streams, Wave& wave);
  void plan_reads(Member& member, uint64_t packed_offset, size_t size);
  void read_all(const Wave& wave);
  void split_all(Wave& wave);
  bool split(Wave& wave, Part& part, size_t& next_read);
  bool add_block(Wave& wave, const Part& part, size_t first_byte, uint32_t bit_count,
                 bool has_tables);
  void end_part(Part& part);
  Status upload(Wave& wave) const;

  const Config& config_;
  Workspace& space_;
  ThreadPool& pool_;
  Cursor cursor_;
  size_t target_bytes_ = 0;
  std::vector<Read> reads_;
  std::vector<size_t> task_starts_;
  size_t planned_bytes_ = 0, used_bytes_ = 0;
  size_t short_block_count_ = 0;
  uint32_t kept_count_ = 0;
};

}  // namespace gunrar::gpu
