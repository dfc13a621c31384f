// What a backend may know of the job that it works for.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "archive/archive.hpp"
#include "base/thread_pool.hpp"
#include "output/destination.hpp"

namespace gunrar {

using Counter = std::atomic<uint64_t>;

// The running figures behind gunrar_job_stats.
struct JobCounters {
  Counter gpu_bytes, cpu_bytes, stored_bytes;
  Counter read_ns, decode_ns, resolve_ns, filter_ns, checksum_ns, deliver_ns;
};

inline uint64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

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
struct Stream;

class JobLink {
 public:
  virtual ~JobLink() = default;

  // Why the job's remaining work should be dropped; OK while it should go on.
  [[nodiscard]] virtual Status interruption() const = 0;
  // Counts bytes that no header announced against the job's limits, and interrupts it at one.
  virtual Status charge_unannounced(uint64_t bytes) = 0;

  virtual void member_finished(Member& member, Status outcome) noexcept = 0;
  // The backend's last use of the streams, and of the job unless it holds others.
  virtual void streams_finished(size_t count) noexcept = 0;
  // The GPU gives up a stream part-way. The job finishes it some other way.
  virtual void stream_returned(Stream& stream, const Status& cause) noexcept = 0;

  Archive* archive = nullptr;
  Destination* destination = nullptr;
  ThreadPool* pool = nullptr;
  uint64_t max_key_rounds = 0;
  JobCounters counters{};
};

}  // namespace gunrar
