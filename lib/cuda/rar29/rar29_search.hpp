// Has the GPU look for RAR 2.9's headers in a wave, and shares them out among the wave's parts.
#pragma once

#include <vector>

#include "cuda/runtime/workspace.hpp"

namespace gunrar::gpu {

// A likely header. The GPU has written `whole`, so none of that is in the packer's cache.
struct FoundHeader {
  uint32_t offset, end_bit;
  bool is_relative;
  rar29::BlockHeader* whole;
};

// Those that start in one part, in order, with their places counted from its start.
struct FoundHeaders {
  std::span<const FoundHeader> list;
  // Whether there were too many around the part's start to keep them all.
  bool may_lack_first;
};

// One wave at a time.
class Rar29Search {
 public:
  Rar29Search(const Queue& queue, const SearchScratch& scratch);

  // The wave's bytes must have been queued for upload.
  Status start(const Wave& wave);
  Status wait();
  // The parts must be taken in order.
  FoundHeaders take_headers(const WavePart& part);

 private:
  const Queue& queue_;
  const Event& finished_;
  SearchView view_;
  std::vector<FoundHeader> headers_;
  size_t taken_count_ = 0;
};

}  // namespace gunrar::gpu
