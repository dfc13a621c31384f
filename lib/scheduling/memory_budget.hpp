// A context's host memory for windows, PPMd models and queued output.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "base/bytes.hpp"
#include "base/status.hpp"
#include "scheduling/work_queue.hpp"

namespace gunrar {

inline constexpr uint64_t kMinMemory = 16 * kMiB;

// A stream reserves all that it needs before it starts, and holds nothing while it waits for that,
// so streams cannot wait for each other in a circle. Queued output is counted but never refused:
// its producers look at free_bytes() and pause. Thread-safe.
class MemoryBudget {
 public:
  class Reservation {
   public:
    Reservation() = default;
    Reservation(Reservation&& other) noexcept { *this = std::move(other); }
    Reservation& operator=(Reservation&& other) noexcept {
      std::swap(budget_, other.budget_);
      std::swap(bytes_, other.bytes_);
      std::swap(is_overdraft_, other.is_overdraft_);
      return *this;
    }
    ~Reservation();

    [[nodiscard]] uint64_t bytes() const { return bytes_; }
    [[nodiscard]] bool is_overdraft() const { return is_overdraft_; }

   private:
    friend class MemoryBudget;

    MemoryBudget* budget_ = nullptr;
    uint64_t bytes_ = 0;
    bool is_overdraft_ = false;
  };

  // An actor's place in the line for memory. It must leave the line before it is destroyed.
  class Waiter {
   public:
    // `may_overdraw` is for work that streams which hold memory may be waiting for. One such waiter
    // at a time is served beyond the limit.
    Waiter(Actor& actor, int64_t priority, bool may_overdraw = false)
        : actor_(actor), priority_(priority), may_overdraw_(may_overdraw) {}

   private:
    friend class MemoryBudget;

    Actor& actor_;
    int64_t priority_;
    bool may_overdraw_;
    std::optional<std::list<Waiter*>::iterator> place_;  // only its own actor changes this
  };

  // A stream that needs more than `limit` is refused. With none, the limit is half of what the
  // process may use, and such a stream runs alone.
  explicit MemoryBudget(std::optional<uint64_t> limit)
      : limit_(limit.value_or(0)), is_strict_(limit.has_value()) {}

  // It is called, with no lock held, to give up reservations that are kept only for speed.
  void on_shortage(std::function<void()> reclaim) { reclaim_ = std::move(reclaim); }

  [[nodiscard]] uint64_t limit() const;
  [[nodiscard]] uint64_t free_bytes() const;
  [[nodiscard]] uint64_t used_bytes() const { return reserved_bytes_ + output_bytes_; }
  [[nodiscard]] bool has_waiters() const { return waiter_count_ != 0; }
  // Fails if `bytes` can never be had. `what` names their use.
  [[nodiscard]] Status check_fits(std::string_view what, uint64_t bytes) const;
  [[nodiscard]] bool covers(const Reservation& held, uint64_t bytes) const {
    return held.bytes_ >= bytes || held.bytes_ >= capped(bytes);
  }

  // Makes `held` cover `bytes`, and says whether it could. If not, a `waiter` joins the line and is
  // woken when it is worth trying again. Until then it must hold nothing.
  bool try_reserve(Reservation& held, uint64_t bytes, Waiter* waiter);
  void leave_line(Waiter& waiter) noexcept;

  void add_output(uint64_t bytes) { output_bytes_ += bytes; }
  void remove_output(uint64_t bytes) noexcept;

 private:
  [[nodiscard]] uint64_t limit_for(uint64_t bytes) const;
  [[nodiscard]] bool has_room_for(uint64_t bytes) const;
  [[nodiscard]] uint64_t capped(uint64_t bytes) const;
  bool try_grant(Reservation& held, uint64_t bytes, Waiter* waiter);
  void join_line(Waiter& waiter);
  void remove_from_line(Waiter& waiter) noexcept;
  void wake_waiters() noexcept;

  mutable std::atomic<uint64_t> limit_;  // 0 until the default is needed
  const bool is_strict_;
  std::function<void()> reclaim_;
  std::atomic<uint64_t> output_bytes_ = 0;

  std::mutex mutex_;
  std::atomic<uint64_t> reserved_bytes_ = 0;
  bool is_overdrawn_ = false;
  std::list<Waiter*> line_;  // by priority, and then by arrival
  std::atomic<size_t> waiter_count_ = 0;
  size_t overdrawing_waiter_count_ = 0;
};

}  // namespace gunrar
