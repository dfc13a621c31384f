// Filters, verifies and delivers a stream's bytes in batches, while later ones are replayed.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <vector>

#include "codec/lz/filter_queue.hpp"
#include "os/pages.hpp"
#include "work/member.hpp"

namespace gunrar::cpu {

class OutputStage {
 public:
  // The caller appends a part's filters to this before it calls add() for the part.
  std::vector<lz::Filter>& filters() { return filling().filters; }
  // `bytes` start at `position` in the member, and must stay in place until they are delivered.
  // `last` finishes the member.
  void add(Member& member, uint64_t position, Bytes bytes, bool last);
  [[nodiscard]] size_t part_count() { return filling().parts.size(); }

  // Hands the batch that is being filled to a task. First it waits until the batches sent before
  // hold fewer than `most_waiting_bytes`.
  void flush(WorkQueue& workers, size_t most_waiting_bytes);
  // Waits for the oldest batch that has been sent, and says whether there was one.
  bool wait_for_oldest();
  // Delivers everything, the last batch on this thread.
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
    std::optional<Member::Prepared> prepared{};
  };
  struct Batch {
    std::vector<BatchPart> parts;
    std::vector<lz::Filter> filters;
    size_t bytes = 0, scratch_bytes = 0;
    // Batches are delivered one at a time, and each one's task starts that of `next`. `mutex_`
    // guards `next` and `is_delivered`.
    Batch* next = nullptr;
    bool is_delivered = false;
    // `task` may be waiting for `preparing`, so it has to be abandoned and destroyed first.
    Task preparing, task;

    void clear();
  };

  Batch& filling() { return spare_.front(); }
  static void prepare_meanwhile(Batch& batch, WorkQueue& workers);
  void start(Batch& batch, WorkQueue& workers);
  void deliver(const Batch& batch, WorkQueue& workers);
  void deliver(const Batch& batch, const BatchPart& part, WorkQueue& workers);

  std::list<Batch> spare_{1};  // never empty; the first is being filled
  std::list<Batch> sent_;
  size_t sent_bytes_ = 0;
  std::mutex mutex_;
  // Later matches need the window unfiltered, so filtered parts are built here.
  Pages scratch_;
  std::atomic<const Member*> failed_member_ = nullptr;
};

}  // namespace gunrar::cpu
