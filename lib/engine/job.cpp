#include "engine/job.hpp"

#include <algorithm>
#include <chrono>

namespace gunrar {

gunrar_job* Job::make_handle() {
  handle_reference_ = shared_from_this();
  return this;
}

void Job::release_handle() {
  // Destroying the condition variable would wait for the parent's threads that were waiting on it.
  if (!is_inherited()) {
    const std::shared_ptr<Job> last_perhaps = std::move(handle_reference_);
  }
}

Status Job::wait(uint64_t timeout_ms) {
  const auto is_finished = [this] { return is_finished_.load(); };
  if (is_inherited()) {
    return is_finished() ? outcome_ : Status(GUNRAR_CANCELLED);
  }
  std::unique_lock lock(mutex_);
  if (timeout_ms >= kForeverMs) {
    finished_.wait(lock, is_finished);
  } else if (!finished_.wait_for(lock, std::chrono::milliseconds(timeout_ms), is_finished)) {
    return Status(GUNRAR_PENDING);
  }
  return outcome_;
}

gunrar_job_stats Job::stats() const {
  gunrar_job_stats stats = GUNRAR_INIT(gunrar_job_stats);
  stats.members_done = results.turn();
  stats.members_total = results.size();
  stats.members_failed = results.failure_count();
  stats.gpu_bytes = counters.gpu_bytes;
  stats.cpu_bytes = counters.cpu_bytes;
  stats.stored_bytes = counters.stored_bytes;
  stats.bytes_done = stats.gpu_bytes + stats.cpu_bytes + stats.stored_bytes;
  stats.bytes_total = std::max<uint64_t>(counters.bytes_total, stats.bytes_done);
  stats.fallback = has_fallback_ ? fallback_.error() : nullptr;
  const uint64_t end_ns = end_ns_;
  stats.elapsed_ns = (end_ns != 0 ? end_ns : now_ns()) - start_ns_;
  stats.read_ns = counters.read_ns;
  stats.decode_ns = counters.decode_ns;
  stats.resolve_ns = counters.resolve_ns;
  stats.filter_ns = counters.filter_ns;
  stats.checksum_ns = counters.checksum_ns;
  stats.deliver_ns = counters.deliver_ns;
  return stats;
}

Result<gunrar_result> Job::result(uint64_t position) const {
  if ((results.is_closed() || is_inherited()) && position >= results.size()) {
    return Status(GUNRAR_INVALID_ARGUMENT, "the position is past the last selected member");
  }
  if (position < results.turn()) {
    return results.describe(position);
  }
  if (!is_inherited()) {
    return Status(GUNRAR_PENDING);
  }
  // A bare status points to static storage.
  gunrar_result result = GUNRAR_INIT(gunrar_result);
  result.index = results[position].entry_index;
  result.status = GUNRAR_CANCELLED;
  result.error = Status(GUNRAR_CANCELLED).error();
  result.path = "";
  return result;
}

void Job::interrupt(const Status& cause) noexcept {
  if (is_inherited()) {
    return;
  }
  const std::lock_guard lock(mutex_);
  if (!is_interrupted_) {
    interruption_ = cause;
    is_interrupted_.store(true, std::memory_order_release);
  }
  if (cause.code() == GUNRAR_CANCELLED || cause.code() == GUNRAR_TIMED_OUT) {
    is_abandoned_ = true;
  }
  if (on_interrupt_) {
    on_interrupt_();
  }
}

void Job::on_interrupt(std::function<void()> action) noexcept {
  const std::lock_guard lock(mutex_);
  on_interrupt_.swap(action);
  if (on_interrupt_ && is_interrupted_) {
    on_interrupt_();
  }
}

void Job::note_fallback(const Status& cause) noexcept {
  const std::lock_guard lock(mutex_);
  if (!has_fallback_ && !cause.ok()) {
    fallback_ = cause;
    has_fallback_ = true;
  }
}

void Job::finish(Status outcome) noexcept {
  {
    const std::lock_guard lock(mutex_);
    outcome_ = std::move(outcome);
    is_finished_ = true;
  }
  finished_.notify_all();
}

}  // namespace gunrar
