#include "output/directory/backlog.hpp"

#include <algorithm>
#include <atomic>
#include <vector>

#include "scheduling/parallel_for.hpp"

namespace gunrar::output {
namespace {

// The jobs of a process may park kMostParked files together, but each may always park kLeastParked.
constexpr size_t kMostParked = 48;
constexpr size_t kLeastParked = 8;
// For this many slots after the one whose turn it is, overflowed files join its group.
constexpr size_t kRestoredSlots = 24;

std::atomic<size_t> parked_in_process = 0;

}  // namespace

Status Backlog::add(size_t slot, Output& output) {
  Lock lock(mutex_);
  if (!make_room(lock)) {
    lock.unlock();
    const std::optional<OverflowFile::Range> range = overflow_.append(*output.file);
    if (range) {
      output.file.reset();
    }
    lock.lock();
    if (range) {
      overflowed_.emplace(slot, Overflowed{&output, *range});
      return {};
    }
    // One hidden file too many is better than a failed member.
  }
  return park(slot, output, lock);
}

// Says whether another file may be parked. sync_group() makes room by giving their final names to
// the files that need no turn. Waiting for it also keeps the writers from running so far ahead of
// the disk that everything overflows.
bool Backlog::make_room(Lock& lock) {
  const auto needs_sync = [](const auto& parked) { return parked.second.sync == Sync::kNeeded; };
  while (parked_.size() >= kLeastParked && parked_in_process >= kMostParked) {
    if (is_syncing_) {
      group_synced_.wait(lock);
    } else if (std::ranges::any_of(parked_, needs_sync)) {
      sync_group(lock, nullptr);
    } else {
      return false;
    }
  }
  return true;
}

// The entry starts as kNotNeeded, which sync_group() passes over, so that the lock need not be held
// during the system calls.
Status Backlog::park(size_t slot, Output& output, Lock& lock) {
  const auto parked = parked_.emplace(slot, Parked{&output, Sync::kNotNeeded}).first;
  ++parked_in_process;
  lock.unlock();
  Status status = guarded([&] { return stager_.park(output); });
  lock.lock();
  if (!status.ok()) {
    forget(parked);
  } else if (output.awaits_sync) {
    parked->second.sync = Sync::kNeeded;
  }
  return status;
}

void Backlog::forget(std::map<size_t, Parked>::iterator parked) {
  parked_.erase(parked);
  --parked_in_process;
}

Status Backlog::take(size_t slot, Output& output) {
  Lock lock(mutex_);
  group_synced_.wait(lock, [&] {
    const auto parked = parked_.find(slot);
    return parked == parked_.end() || parked->second.sync != Sync::kUnderWay;
  });
  if (const auto parked = parked_.find(slot); parked != parked_.end()) {
    forget(parked);
  }
  const auto overflowed = overflowed_.extract(slot);
  lock.unlock();
  if (overflowed.empty()) {
    return {};
  }
  Status status = guarded([&] { return restore(overflowed.mapped()); });
  overflow_.release(overflowed.mapped().range);
  if (!status.ok()) {
    stager_.discard(output);
  }
  return status;
}

// Makes the member's own file again, and seals it.
Status Backlog::restore(const Overflowed& overflowed) {
  Output& output = *overflowed.output;
  GUNRAR_TRY(overflow_.read(overflowed.range, output.path,
                            [&](Bytes bytes) { return stager_.append(output, bytes); }));
  return stager_.seal(output);
}

void Backlog::sync(size_t slot, Output& output) {
  if (!output.file->needs_sync()) {
    return;
  }
  Lock lock(mutex_);
  // Only this thread removes from `overflowed_`, so the iterator stays valid without the lock.
  for (auto next = overflowed_.begin();
       next != overflowed_.end() && next->first <= slot + kRestoredSlots;) {
    const Overflowed overflowed = next->second;
    lock.unlock();
    const Status restored = guarded([&] { return restore(overflowed); });
    lock.lock();
    if (!restored.ok() || !park(next->first, *overflowed.output, lock).ok()) {
      overflowed.output->file.reset();  // take() tries again, and reports the failure
      break;
    }
    next = overflowed_.erase(next);
    overflow_.release(overflowed.range);
  }
  group_synced_.wait(lock, [this] { return !is_syncing_; });
  sync_group(lock, &output);
}

// Whatever fails here is tried again in the member's turn, and reported then.
void Backlog::sync_group(Lock& lock, Output* in_turn) {
  std::vector<Output*> group;
  group.reserve(parked_.size() + 1);
  if (in_turn != nullptr) {
    group.push_back(in_turn);
  }
  const LoopBody sync_one = [&](size_t index) {
    Output& output = *group[index];
    const bool needs_no_turn =
        &output != in_turn && !output.waits_for_turn && options_.always(GUNRAR_OVERWRITE_REPLACE);
    return guarded([&] { return stager_.sync(output, needs_no_turn); });
  };
  for (auto& [slot, parked] : parked_) {
    if (parked.sync == Sync::kNeeded) {
      parked.sync = Sync::kUnderWay;
      group.push_back(parked.output);
    }
  }
  is_syncing_ = true;
  lock.unlock();
  // Each thread holds a folder and a file open, and sleeps nearly all the time.
  const auto threads = static_cast<unsigned>(DescriptorPlan::for_this_process().cached_folders / 2);
  static_cast<void>(guarded([&] { return overlap_waits(group.size(), threads, sync_one); }));
  lock.lock();
  for (auto next = parked_.begin(); next != parked_.end();) {
    const auto parked = next++;
    if (parked->second.sync == Sync::kUnderWay) {
      parked->second.sync = Sync::kNotNeeded;
      if (parked->second.output->stage == Stage::kPlaced) {
        forget(parked);
      }
    }
  }
  is_syncing_ = false;
  group_synced_.notify_all();
}

void Backlog::clear() noexcept {
  parked_in_process -= parked_.size();
  parked_.clear();
  overflowed_.clear();
  overflow_.close();
}

}  // namespace gunrar::output
