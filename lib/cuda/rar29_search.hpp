// Has the GPU look for RAR 2.9's headers in a wave, and shares them out among the wave's parts.
#pragma once

#include <vector>

#include "cuda/workspace.hpp"

namespace gunrar::gpu {

// One wave at a time.
class Rar29Search {
 public:
  Rar29Search(const Queue& queue, const SearchScratch& scratch);

  // The wave's bytes must have been queued for upload.
  Status start(const Wave& wave);
  Status wait();
  // Those that start in the part, in order, with their places counted from its start. The parts
  // must be taken in order too.
  std::span<rar29::BlockHeader* const> take_headers(const WavePart& part);

 private:
  const Queue& queue_;
  const Event& finished_;
  SearchView view_;
  std::vector<rar29::BlockHeader*> headers_;
  size_t taken_count_ = 0;
};

}  // namespace gunrar::gpu
