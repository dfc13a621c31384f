// Queues the members' bytes for a callback, which gets them in archive order.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "output/destination.hpp"
#include "scheduling/memory_budget.hpp"

namespace gunrar {

// Producers copy their bytes in and never wait: they ask for room first, and pause without a thread
// when there is none. The job's one consumer takes the bytes out and runs the caller's code.
//
// The slot whose turn it is has room of its own. Otherwise later slots could fill the queue, and
// wait for ever for a slot that cannot be written.
class CallbackDestination final : public Destination {
 public:
  using Buffer = std::vector<uint8_t>;
  struct Signals {
    std::function<void()> on_bytes;  // for the consumer: the slot whose turn it is has some
    std::function<void()> on_room;   // for the producers; the consumer calls it
  };

  // The bytes count against `budget` until they are taken out or finish() is called.
  CallbackDestination(uint64_t capacity, MemoryBudget& budget, Signals signals);

  [[nodiscard]] bool wants_bytes() const override { return true; }
  uint64_t room_for(size_t slot) override;
  Status write(size_t slot, uint64_t offset, Bytes bytes) override;
  Status finish() override;

  // For the consumer. Makes it the turn of `slot`, which never falls.
  void take_turn(size_t slot);
  // Replaces `buffer`, which is done with, by the next one of that slot, if there is one.
  bool pop(Buffer& buffer);
  // The consumer has nothing left to do until a producer goes on.
  void run_dry();

 private:
  [[nodiscard]] uint64_t capacity_now() const;

  const uint64_t capacity_;
  MemoryBudget& budget_;
  const Signals signals_;

  std::mutex mutex_;
  std::multimap<size_t, Buffer> buffers_;  // by slot, and then in the order written
  std::vector<Buffer> spares_;
  size_t turn_ = 0;
  uint64_t queued_bytes_ = 0, queued_for_turn_ = 0;
  bool has_paused_producer_ = false;
};

}  // namespace gunrar
