// Hands out the states of streams, and the budget for their dictionaries. On the packer's thread.
#pragma once

#include <deque>
#include <vector>

#include "cuda/backend.hpp"
#include "cuda/wave.hpp"

namespace gunrar::gpu {

// Any stream may turn out to be the one that a wave leaves open, or to span two slabs. So each
// needs a state to be free, and room for its dictionary beside those of the open streams. Only one
// that is left open takes them, in Feed::state.
class StatePool {
 public:
  StatePool(const Config& config, std::deque<StreamState>& states);

  [[nodiscard]] bool empty() const { return free_.empty(); }
  [[nodiscard]] bool has_room_for(uint64_t reach) const;
  // The one that the streams which start in the next wave share.
  [[nodiscard]] StreamState* next() const { return free_.back(); }
  // Wakes the feed when a state is given back, or fails it if it could never start the stream.
  void await_room(Feed& feed, uint64_t reach);

  // Frees the state of a stream that the wave has ended, and gives one to a stream that it leaves
  // open.
  void commit(const Wave& wave);
  void give_back(Feed& feed);
  // The same for a stream whose end the decoder will not see, if the feed has one.
  void abandon(Feed& feed);
  [[nodiscard]] bool has_abandoned() const { return !abandoned_.empty(); }
  // Has the decoder free the histories of the abandoned streams when it comes to this wave.
  void pass_abandoned_to(Wave& wave);

  void fail_waiting(const Status& cause) noexcept;

 private:
  Status check_stall(Feed& feed) const;

  const Config& config_;
  std::vector<StreamState*> free_, abandoned_;
  uint64_t reserved_bytes_ = 0;
  uint64_t open_waves_ = 0;  // committed waves that have opened or continued a stream with a state
  std::vector<std::shared_ptr<Feed>> waiting_;
};

}  // namespace gunrar::gpu
