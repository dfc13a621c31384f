// A job as its caller sees it: what has come of it so far, and the way to stop it. JobRun does the
// work, and is freed when that is over, unless keep_with_handle() keeps it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "engine/job/event_queue.hpp"
#include "engine/job/results.hpp"
#include "os/fork.hpp"
#include "os/readiness.hpp"
#include "work/job_link.hpp"

// A handle is the job itself.
struct gunrar_job {};  // NOLINT(readability-identifier-naming): the C interface names it

namespace gunrar {

// Thread-safe. In a forked child, an inherited job takes none of its locks, since the parent's
// threads may have held them.
class Job final : public gunrar_job, public std::enable_shared_from_this<Job> {
 public:
  // `for_reader` is as for Context::submit().
  Job(std::shared_ptr<Archive> opened, std::unique_ptr<Destination> for_reader)
      : archive(std::move(opened)),
        is_for_reader(for_reader != nullptr),
        destination(std::move(for_reader)) {}

  // For the caller.
  gunrar_job* make_handle();
  void release_handle();
  Status wait(uint64_t timeout_ms);
  [[nodiscard]] gunrar_job_stats stats() const;
  [[nodiscard]] Result<gunrar_result> result(uint64_t position) const;
  Status copy_member(uint64_t position, gunrar_buffer to) const;
  Result<gunrar_event> next_event(uint64_t timeout_ms);
  Result<int> descriptor();
  // For a reader that has taken bytes from a destination that was full, or has opened its
  // InputGate.
  void announce_room();

  // For the context.
  [[nodiscard]] bool has_begun() const;
  [[nodiscard]] bool has_fallback() const { return has_fallback_; }

  // Stops the decoding. The first cause stands.
  void interrupt(const Status& cause) noexcept;
  [[nodiscard]] Status interruption() const {
    return is_interrupted_.load(std::memory_order_acquire) ? interruption_ : Status();
  }
  // Whether the caller no longer wants even the bytes that have been decoded already.
  [[nodiscard]] bool is_abandoned() const { return is_abandoned_; }

  // For the run. `action` is called on each interruption, and never once it has been replaced.
  void on_interrupt(std::function<void()> action) noexcept;
  [[nodiscard]] gunrar_result describe(size_t position) const;
  // Makes it a job with events. `on_room` is called when the caller has taken data from a queue
  // that was full, and never after finish().
  void start_events(std::function<void()> on_room);
  // The same `on_room`, for announce_room(). Call it before there is a handle.
  void on_room(std::function<void()> action) { on_room_ = std::move(action); }
  [[nodiscard]] bool has_room_for_data();
  void push_data(size_t slot, std::vector<uint8_t> bytes);
  // There may be new events, since slots have been added or reported.
  void announce_events() noexcept;
  void note_fallback(const Status& cause) noexcept;
  // Has release_handle() free `run`, if there is a handle. Call it before the caller has that.
  void keep_with_handle(std::shared_ptr<void> run);
  void stop_clock() { end_ns_ = now_ns(); }
  void finish(Status outcome) noexcept;

  const std::shared_ptr<Archive> archive;
  const bool is_for_reader;
  // It outlives the JobRun, since each Slot::path points into it.
  std::unique_ptr<Destination> destination;
  Results results;
  // With random access, the slot of each listed member. It is set before there is a handle.
  std::vector<size_t> slots_of_list;
  size_t place_in_context = 0;  // the context's mutex guards it
  JobCounters counters{};
  std::atomic<bool> shares_gpu = false;  // whether Context::gpu_sharers() counts it

 private:
  [[nodiscard]] bool is_inherited() const { return generation_ != fork_generation(); }
  [[nodiscard]] bool has_event() const { return is_finished_ || (events_ && events_->has_next()); }
  // These two need the mutex.
  void signal_if_due() noexcept;
  template <class Condition>
  bool wait_until(std::unique_lock<std::mutex>& lock, uint64_t timeout_ms, Condition holds);

  [[maybe_unused]] CacheLineGap after_counters_;
  const uint32_t generation_ = fork_generation();
  const uint64_t start_ns_ = now_ns();
  std::atomic<uint64_t> end_ns_ = 0;

  // Each status is written once, under the mutex, before its flag is set.
  std::atomic<bool> is_interrupted_ = false;
  std::atomic<bool> is_abandoned_ = false, has_fallback_ = false, is_finished_ = false;
  Status interruption_, fallback_, outcome_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> on_interrupt_, on_room_;
  std::unique_ptr<EventQueue> events_;
  Readiness readiness_;  // opened when its descriptor is first asked for
  std::shared_ptr<Job> handle_reference_;
  std::shared_ptr<void> kept_run_;
};

}  // namespace gunrar
