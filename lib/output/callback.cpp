#include "output/callback.hpp"

#include <algorithm>
#include <utility>

#include "base/assert.hpp"

namespace gunrar {
namespace {

// The most that one call of on_data gets. It stays in the consumer's cache, and a slow consumer
// learns of a cancellation soon.
constexpr size_t kBufferBytes = 256 * kKiB;
constexpr size_t kMostSpares = 16;

}  // namespace

// With room for the spares set aside, pop() cannot fail.
CallbackDestination::CallbackDestination(uint64_t capacity, MemoryBudget& budget, Signals signals)
    : capacity_(capacity), budget_(budget), signals_(std::move(signals)) {
  spares_.reserve(kMostSpares);
}

// When the budget is spent, one buffer at a time still gets through.
uint64_t CallbackDestination::capacity_now() const {
  return std::clamp(queued_bytes_ + budget_.free_bytes(), std::min(capacity_, kBufferBytes),
                    capacity_);
}

uint64_t CallbackDestination::room_for(size_t slot) {
  const std::lock_guard lock(mutex_);
  const uint64_t capacity = capacity_now();
  const uint64_t used = std::min(capacity, slot <= turn_ ? queued_for_turn_ : queued_bytes_);
  has_paused_producer_ |= used == capacity;
  return capacity - used;
}

Status CallbackDestination::write(size_t slot, uint64_t /*offset*/, Bytes bytes) {
  while (!bytes.empty()) {
    const Bytes part = bytes.first(std::min(bytes.size(), kBufferBytes));
    bytes = bytes.subspan(part.size());
    std::unique_lock lock(mutex_, std::defer_lock);
    Buffer buffer;
    if (part.size() == kBufferBytes) {
      lock.lock();
      if (!spares_.empty()) {
        buffer = std::move(spares_.back());
        spares_.pop_back();
      }
      lock.unlock();
    }
    buffer.assign(part.begin(), part.end());

    lock.lock();
    GUNRAR_ASSERT(slot >= turn_);
    buffers_.emplace(slot, std::move(buffer));
    budget_.add_output(part.size());
    queued_bytes_ += part.size();
    if (slot == turn_) {
      queued_for_turn_ += part.size();
      lock.unlock();
      signals_.on_bytes();
    }
  }
  return {};
}

void CallbackDestination::take_turn(size_t slot) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(turn_, slot) != slot) {
    GUNRAR_ASSERT(queued_for_turn_ == 0);
    for (auto each = buffers_.begin(); each != buffers_.end() && each->first == slot; ++each) {
      queued_for_turn_ += each->second.size();
    }
  }
}

bool CallbackDestination::pop(Buffer& buffer) {
  std::unique_lock lock(mutex_);
  if (buffer.size() == kBufferBytes && spares_.size() < spares_.capacity()) {
    spares_.push_back(std::exchange(buffer, {}));
  }
  if (queued_for_turn_ == 0) {
    return false;
  }
  const auto node = buffers_.extract(buffers_.begin());
  buffer.swap(node.mapped());
  queued_bytes_ -= buffer.size();
  queued_for_turn_ -= buffer.size();
  // Waiting for half lets the producers work in long runs.
  const bool has_room =
      queued_bytes_ <= capacity_now() / 2 && std::exchange(has_paused_producer_, false);
  lock.unlock();
  budget_.remove_output(buffer.size());
  if (has_room) {
    signals_.on_room();
  }
  return true;
}

void CallbackDestination::run_dry() {
  std::unique_lock lock(mutex_);
  if (std::exchange(has_paused_producer_, false)) {
    lock.unlock();
    signals_.on_room();
  }
}

Status CallbackDestination::finish() {
  buffers_.clear();
  spares_ = {};
  budget_.remove_output(std::exchange(queued_bytes_, 0));
  return {};
}

}  // namespace gunrar
