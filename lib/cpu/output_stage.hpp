// Filters, verifies and delivers a stream's bytes in batches, while the next batch is replayed.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "base/pages.hpp"
#include "codec/lz/filter_queue.hpp"
#include "work/member.hpp"

namespace gunrar::cpu {

class OutputStage {
 public:
  // The filters that lie in the next part go here first.
  std::vector<lz::Filter>& filters() { return filling().filters; }
  // `bytes` start at `position` in the member, and must stay put until the flush after next.
  void add(Member& member, uint64_t position, Bytes bytes, bool last);
  [[nodiscard]] size_t part_count() { return filling().parts.size(); }

  // Starts on the batch once the previous one is out.
  void flush(WorkQueue& workers);
  // Delivers everything, on this thread.
  void drain(WorkQueue& workers);
  // Forgets what has not been started.
  void abandon() noexcept;

  // The latest member whose destination refused its bytes.
  [[nodiscard]] const Member* failed_member() const { return failed_member_; }

 private:
  struct BatchPart {
    Member* member;
    uint64_t position;
    Bytes bytes;
    size_t first_filter, end_filter;
    size_t scratch_offset;
    bool last;
  };
  struct Batch {
    std::vector<BatchPart> parts;
    std::vector<lz::Filter> filters;
    size_t scratch_bytes = 0;

    void clear();
  };

  Batch& filling() { return batches_[filling_]; }
  void deliver(Batch& batch, WorkQueue& workers);
  void deliver(const Batch& batch, const BatchPart& part, WorkQueue& workers);

  std::array<Batch, 2> batches_;
  size_t filling_ = 0;
  // Later matches need the window unfiltered, so filtered parts are built here.
  Pages scratch_;
  std::atomic<const Member*> failed_member_ = nullptr;
  Task running_;
};

}  // namespace gunrar::cpu
