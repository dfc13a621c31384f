#include "scheduling/memory_budget.hpp"

#include <algorithm>
#include <string>

#include "os/cgroup.hpp"

namespace gunrar {
namespace {

// What needs no more than this part of the limit is small. It may pass the line, so that a large
// stream that waits there for a stalled one does not hold it up.
constexpr uint64_t kSmallDivisor = 16;

}  // namespace

MemoryBudget::Reservation::~Reservation() {
  if (budget_ != nullptr) {
    const std::lock_guard lock(budget_->mutex_);
    budget_->reserved_bytes_ -= bytes_;
    budget_->is_overdrawn_ &= !is_overdraft_;
    budget_->wake_waiters();
  }
}

uint64_t MemoryBudget::limit() const {
  if (limit_ == 0) {
    limit_ = std::max(usable_memory_bytes() / 2, kMinMemory);
  }
  return limit_;
}

// The limit, or a stand-in that gives the same answer about `bytes`. Finding the default takes a
// dozen system calls, which a process that extracts one small archive can do without.
uint64_t MemoryBudget::limit_for(uint64_t bytes) const {
  return limit_ == 0 && bytes <= kMinMemory / 2 ? kMinMemory : limit();
}

bool MemoryBudget::has_room_for(uint64_t bytes) const {
  const uint64_t total = saturating_add(reserved_bytes_ + output_bytes_, bytes);
  return total <= limit_for(total);
}

uint64_t MemoryBudget::free_bytes() const {
  return limit() - std::min(limit(), reserved_bytes_ + output_bytes_);
}

Status MemoryBudget::check_fits(std::string_view what, uint64_t bytes) const {
  if (!is_strict_ || bytes <= limit_) {
    return {};
  }
  return {GUNRAR_LIMIT_EXCEEDED,
          std::string(what) + " needs " + std::to_string(divide_up(bytes, kMiB)) +
              " MiB, which is over the memory limit of " + std::to_string(limit_ / kMiB) + " MiB"};
}

// A stream that is over a limit which nobody asked for leaves room for small ones beside it.
uint64_t MemoryBudget::capped(uint64_t bytes) const {
  const uint64_t most = limit_for(bytes);
  return std::min(bytes, is_strict_ ? most : most - most / kSmallDivisor);
}

bool MemoryBudget::try_reserve(Reservation& held, uint64_t bytes, Waiter* waiter) {
  if (covers(held, bytes)) {
    if (waiter != nullptr) {
      leave_line(*waiter);
    }
    return true;
  }
  if (reclaim_ && !has_room_for(capped(bytes) - held.bytes_)) {
    reclaim_();
  }
  if (try_grant(held, capped(bytes), waiter)) {
    return true;
  }
  // Whatever was set aside between the first call and joining the line would otherwise stay.
  if (reclaim_) {
    reclaim_();
  }
  return false;
}

bool MemoryBudget::try_grant(Reservation& held, uint64_t bytes, Waiter* waiter) {
  const std::lock_guard lock(mutex_);
  // Queued output may be waiting for this very stream, so it cannot keep the only stream out.
  const bool fits = has_room_for(bytes - held.bytes_) || reserved_bytes_ == held.bytes_;
  const bool is_next = waiter == nullptr || line_.empty() || line_.front() == waiter ||
                       waiter->priority_ > line_.front()->priority_ || waiter->may_overdraw_ ||
                       bytes <= limit() / kSmallDivisor;
  const bool overdraws = !fits && waiter != nullptr && waiter->may_overdraw_ && !is_overdrawn_;
  if (!(fits && is_next) && !overdraws) {
    if (waiter != nullptr && !waiter->place_) {
      join_line(*waiter);
    }
    return false;
  }
  reserved_bytes_ += bytes - held.bytes_;
  is_overdrawn_ |= overdraws;
  held.budget_ = this;
  held.bytes_ = bytes;
  held.is_overdraft_ |= overdraws;
  if (waiter != nullptr) {
    remove_from_line(*waiter);
  }
  return true;
}

void MemoryBudget::join_line(Waiter& waiter) {
  const auto last_before = std::find_if(line_.rbegin(), line_.rend(), [&](const Waiter* other) {
    return other->priority_ >= waiter.priority_;
  });
  waiter.place_ = line_.insert(last_before.base(), &waiter);
  overdrawing_waiter_count_ += waiter.may_overdraw_ ? 1 : 0;
  ++waiter_count_;
  // Output is removed without the lock while nobody waits, so some may have gone unnoticed since
  // this waiter looked.
  if (line_.size() == 1) {
    waiter.actor_.wake();
  }
}

void MemoryBudget::leave_line(Waiter& waiter) noexcept {
  if (waiter.place_) {
    const std::lock_guard lock(mutex_);
    remove_from_line(waiter);
  }
}

void MemoryBudget::remove_from_line(Waiter& waiter) noexcept {
  if (waiter.place_) {
    line_.erase(*waiter.place_);
    waiter.place_.reset();
    overdrawing_waiter_count_ -= waiter.may_overdraw_ ? 1 : 0;
    --waiter_count_;
    wake_waiters();
  }
}

void MemoryBudget::remove_output(uint64_t bytes) noexcept {
  output_bytes_ -= bytes;
  if (has_waiters()) {
    const std::lock_guard lock(mutex_);
    wake_waiters();
  }
}

// The first in line wakes the next when it leaves.
void MemoryBudget::wake_waiters() noexcept {
  for (Waiter* waiter : line_) {
    if (waiter == line_.front() || waiter->may_overdraw_) {
      waiter->actor_.wake();
    }
    if (overdrawing_waiter_count_ == 0) {
      break;
    }
  }
}

}  // namespace gunrar
