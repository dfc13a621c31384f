// Has other threads fault in a fresh window, ahead of the one thread that replays into it.
#pragma once

#include <deque>

#include "base/bytes.hpp"
#include "scheduling/work_queue.hpp"

namespace gunrar::cpu {

// The kernel clears each page on its first use, and a virtual machine's host may have to supply it
// first. Taking that off the replaying thread saves 10 to 24% of the time for archives of 3 to 100
// MB, on a virtual machine with 16 cores.
//
// A task faults a page in by writing to it, so the owner must claim() bytes before it uses them.
class Prefaulter {
 public:
  // The contents of `memory` mean nothing yet.
  void start(MutableBytes memory, WorkQueue& workers);
  // Waits for the tasks that write to the first `bytes` of it, and starts some for later pages.
  void claim(size_t bytes);
  void stop() noexcept;

 private:
  struct Range {
    size_t offset;
    Task task;
  };

  void start_tasks();

  WorkQueue* workers_ = nullptr;
  MutableBytes memory_;
  size_t assigned_bytes_ = 0;
  std::deque<Range> ranges_;
};

}  // namespace gunrar::cpu
