#include "archive/passwords/trial_memory.hpp"

#include <chrono>
#include <thread>

#include "os/fork.hpp"

namespace gunrar::archive {

// A trial waits for the other trials of its search, but never for streams: the stream that wants
// the password may itself hold the memory. If streams leave no room, one trial at a time in the
// whole process runs without a reservation.
Status TrialMemory::run(uint64_t bytes, const std::function<Status()>& trial) {
  constexpr std::chrono::microseconds kRetryInterval{500};
  // Never destroyed, since workers may outlive the static objects.
  static OwnedMutex& unreserved_mutex = *new OwnedMutex();
  if (budget_ == nullptr) {
    return trial();
  }
  GUNRAR_TRY(budget_->check_fits("trying a password", bytes));
  MemoryBudget::Reservation reservation;
  std::unique_lock unreserved(unreserved_mutex, std::defer_lock);
  while (true) {
    const bool is_alone = running_count_++ == 0;
    if (budget_->try_reserve(reservation, bytes, nullptr) || (is_alone && unreserved.try_lock())) {
      break;
    }
    --running_count_;
    GUNRAR_TRY(interruption_.interruption());
    std::this_thread::sleep_for(kRetryInterval);
  }
  Status outcome = guarded(trial);
  reservation = {};
  --running_count_;
  return outcome;
}

}  // namespace gunrar::archive
