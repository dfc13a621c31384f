// Reads the packed bytes of a planned wave, on all of the context's threads.
#pragma once

#include <vector>

#include "cuda/pack/block_list.hpp"

namespace gunrar::gpu {

class WaveReader {
 public:
  explicit WaveReader(WorkQueue& workers);

  // The wave's buffer must be large enough. A member that cannot be read is no failure here: its
  // input is short, and says why.
  void read(const Wave& wave);
  // Takes that many bytes off the start of the wave's first part.
  void skip_input(WavePart& first, uint32_t bytes);
  // What came of the wave's parts, one after another.
  PartInput take_input(const Wave& wave);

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
  void plan_tasks();
  [[nodiscard]] size_t task_count() const { return task_starts_.size() - 1; }
  [[nodiscard]] std::span<Read> reads_of(size_t task);
  static size_t fill_neighbours(const Wave& wave, std::span<Read> reads, MutableBytes scratch);
  static void fill(const Wave& wave, Read& read, MutableBytes scratch);
  static void append(const Wave& wave, Read& read, Bytes bytes);

  WorkQueue& workers_;
  std::vector<Read> reads_;
  std::vector<size_t> task_starts_;
  size_t next_read_ = 0;
  uint32_t skipped_bytes_ = 0;
};

}  // namespace gunrar::gpu
