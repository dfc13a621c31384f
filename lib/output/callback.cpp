#include "output/callback.hpp"

namespace gunrar {
namespace {

constexpr size_t kBufferBudget = 64 * kMiB;

}  // namespace

Status CallbackDestination::write(size_t slot, uint64_t /*offset*/, Bytes bytes) {
  std::unique_lock lock(mutex_);
  const auto can_go_on = [&] {
    return cancelled_ || slot == turn_ || buffered_bytes_ + bytes.size() <= kBufferBudget;
  };
  if (!can_go_on()) {
    lock.unlock();
    before_blocking_();
    lock.lock();
    changed_.wait(lock, can_go_on);
  }
  if (cancelled_) {
    return Status(GUNRAR_CANCELLED);
  }
  if (slot != turn_) {
    buffered_[slot].emplace_back(bytes.begin(), bytes.end());
    buffered_bytes_ += bytes.size();
    return {};
  }
  GUNRAR_TRY(pass_on_buffered(slot, lock));
  return receive_(slot, bytes);
}

Status CallbackDestination::commit(size_t slot, const Status& /*outcome*/) {
  std::unique_lock lock(mutex_);
  return pass_on_buffered(slot, lock);
}

// Returns with `lock` released.
Status CallbackDestination::pass_on_buffered(size_t slot, std::unique_lock<std::mutex>& lock) {
  const auto node = buffered_.extract(slot);
  if (!node) {
    lock.unlock();
    return {};
  }
  for (const std::vector<uint8_t>& part : node.mapped()) {
    buffered_bytes_ -= part.size();
  }
  lock.unlock();
  changed_.notify_all();
  for (const std::vector<uint8_t>& part : node.mapped()) {
    GUNRAR_TRY(receive_(slot, part));
  }
  return {};
}

void CallbackDestination::give_turn(size_t slot) {
  {
    const std::lock_guard lock(mutex_);
    turn_ = slot;
  }
  changed_.notify_all();
}

void CallbackDestination::cancel() {
  {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
  }
  changed_.notify_all();
}

}  // namespace gunrar
