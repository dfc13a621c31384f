// Hands the members' bytes to a callback in archive order, whatever order they are decoded in.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "output/destination.hpp"

namespace gunrar {

// The slot whose turn it is writes straight through. Later slots are buffered up to a budget and
// then block, so the slot whose turn it is must never wait for a thread that they hold.
class CallbackDestination final : public Destination {
 public:
  using Receive = std::function<Status(size_t slot, Bytes bytes)>;

  // A writer calls `before_blocking` first, in case the turn is waiting for somebody to take it.
  CallbackDestination(Receive receive, std::function<void()> before_blocking)
      : receive_(std::move(receive)), before_blocking_(std::move(before_blocking)) {}

  [[nodiscard]] bool wants_bytes() const override { return true; }
  Status write(size_t slot, uint64_t offset, Bytes bytes) override;
  Status commit(size_t slot, const Status& outcome) override;

  // Every earlier slot has been committed and reported.
  void give_turn(size_t slot);
  // Releases blocked writers, and refuses further bytes.
  void cancel();

 private:
  Status pass_on_buffered(size_t slot, std::unique_lock<std::mutex>& lock);

  Receive receive_;
  std::function<void()> before_blocking_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<size_t, std::vector<std::vector<uint8_t>>> buffered_;
  size_t buffered_bytes_ = 0;
  size_t turn_ = 0;
  bool cancelled_ = false;
};

}  // namespace gunrar
