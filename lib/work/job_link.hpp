// What a backend may know of the job that it works for.
#pragma once

#include <atomic>
#include <cstdint>

#include "archive/archive.hpp"
#include "base/clock.hpp"
#include "output/destination.hpp"
#include "scheduling/input_gate.hpp"

namespace gunrar {

using Counter = std::atomic<uint64_t>;

// The running figures behind gunrar_job_stats.
struct JobCounters {
  Counter bytes_total, gpu_bytes, cpu_bytes, stored_bytes;
  Counter read_ns, decode_ns, resolve_ns, filter_ns, checksum_ns, deliver_ns;
};

// Adds its own lifetime to a counter.
class StageTimer {
 public:
  explicit StageTimer(Counter& counter) : counter_(counter) {}
  ~StageTimer() { counter_.fetch_add(now_ns() - start_, std::memory_order_relaxed); }
  StageTimer(const StageTimer&) = delete;
  StageTimer& operator=(const StageTimer&) = delete;

 private:
  Counter& counter_;
  uint64_t start_ = now_ns();
};

class Member;

// Any thread may call these functions, and none runs the caller's code. member_finished() and
// backend_finished() may run a brief step of the job on the calling thread, which must hold no
// lock.
class JobLink : public Interruption {
 public:
  virtual void interrupt(const Status& cause) noexcept = 0;
  // Returns `outcome.ok()`.
  bool interrupt_if_failed(const Status& outcome) noexcept {
    if (!outcome.ok()) {
      interrupt(outcome);
    }
    return outcome.ok();
  }
  // Counts bytes that no header announced against the job's limits, and interrupts it at one.
  virtual Status charge_unannounced(uint64_t bytes) = 0;
  // Counts any bytes against the limit on expansion, if the archive's size is not known in advance.
  virtual Status charge_expansion(uint64_t bytes) = 0;
  // The outcome of a member that is not wanted means nothing.
  virtual void member_finished(Member& member, Status outcome) noexcept = 0;
  // Tells the job that a backend has done all that it is going to do for it, or for one stream.
  virtual void backend_finished() noexcept = 0;

  // As MemoryBudget::Reservation::note_use() wants it.
  [[nodiscard]] const WorkQueue* dependent_queue() const {
    return archive->may_wait_for_caller() ? workers : nullptr;
  }

  Archive* archive = nullptr;
  Destination* destination = nullptr;
  WorkQueue* workers = nullptr;
  MemoryBudget* budget = nullptr;  // for password trials
  JobCounters* counters = nullptr;
  // Set if the job reads ahead of a reader through callbacks. Only an InputStager minds it, so such
  // a job runs on the GPU or not at all.
  InputGate* input_gate = nullptr;
  uint64_t max_key_rounds = 0;
  int64_t priority = 0;
  // Somebody is waiting for the first bytes, so a stream starts with small steps. It is also read
  // only by the thread that steps it.
  bool is_interactive = false;
};

}  // namespace gunrar
