// Reads the packed bytes of a planned wave, on all of the context's threads.
#pragma once

#include <vector>

#include "cuda/front_end.hpp"

namespace gunrar::gpu {

class WaveReader {
 public:
  explicit WaveReader(WorkQueue& workers) : workers_(workers) {}

  // The wave's buffer must be large enough. A member that cannot be read is no failure here: its
  // input is short, and says why.
  void read(const Wave& wave);
  void rewind() { next_read_ = 0; }
  // What came of the wave's parts: of the first after rewind(), and then of one after another.
  PartInput take_input(const Wave& wave);

 private:
  // One read, of a whole part or a slice of a large one.
  struct Read {
    uint32_t part;
    uint32_t offset;  // in the part
    uint32_t size, filled;
    bool opens_member;
    StoredPlace place;  // of its first byte, if it opens its member and that lies in a file
    Status fault;
  };

  void plan_reads(const Wave& wave);
  static size_t fill_neighbours(const Wave& wave, std::span<Read> reads, MutableBytes scratch);
  static void fill(const Wave& wave, Read& read, MutableBytes scratch);

  WorkQueue& workers_;
  std::vector<Read> reads_;
  size_t next_read_ = 0;
};

}  // namespace gunrar::gpu
