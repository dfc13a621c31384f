#include "cuda/pack/state_pool.hpp"

#include <utility>

namespace gunrar::gpu {

StatePool::StatePool(const Config& config, std::deque<StreamState>& states) : config_(config) {
  for (StreamState& state : states) {
    free_.push_back(&state);
  }
  abandoned_.reserve(states.size());
}

bool StatePool::has_room_for(uint64_t reach) const {
  return !free_.empty() && reach <= config_.dictionary_bytes - reserved_bytes_;
}

void StatePool::await_room(Feed& feed, uint64_t reach) {
  const Status queued = guarded([&]() -> Status {
    GUNRAR_TRY(config_.check_dictionary(reach));
    if (!feed.awaits_state) {
      waiting_.push_back(feed.shared_from_this());
      feed.awaits_state = true;
    }
    return check_stall(feed);
  });
  if (!queued.ok()) {
    feed.fail(queued);
  }
}

// The streams that hold the states may belong to paused jobs, whose callers are waiting for this
// one. So a feed fails if none of those streams moves: soon where the CPU can take it over, and
// otherwise after Config::stall_ns.
Status StatePool::check_stall(Feed& feed) const {
  constexpr unsigned kChecks = 10;
  if (std::exchange(feed.open_waves_seen, open_waves_) != open_waves_) {
    feed.stalled_checks = 0;
  }
  if (feed.stalled_checks >= (config_.has_fallback ? 1 : kChecks)) {
    return {GUNRAR_LIMIT_EXCEEDED, "the device's budget for dictionaries is held by paused jobs"};
  }
  if (!feed.has_stall_timer.exchange(true)) {
    feed.job.workers->scheduler().set_timer(
        now_ns() + config_.stall_ns / kChecks, [weak = feed.weak_from_this()] {
          if (const std::shared_ptr<Feed> waiting = weak.lock(); waiting && waiting->try_hold()) {
            ++waiting->stalled_checks;
            waiting->has_stall_timer = false;
            waiting->wake();
            waiting->release();
          }
        });
  }
  return {};
}

void StatePool::commit(const Wave& wave) {
  const WavePart& last = wave.parts.back();
  const bool stays_open = !last.ends_stream || wave.metered_bytes;
  Feed& first_feed = *wave.parts.front().feed;
  StreamState* const continued = first_feed.state;
  const bool opens_new = stays_open && last.state != continued;
  if (opens_new) {
    GUNRAR_ASSERT(last.state == free_.back());
    free_.pop_back();
    last.state->reserved_bytes = last.stream().reach();
    reserved_bytes_ += last.state->reserved_bytes;
    GUNRAR_ASSERT(reserved_bytes_ <= config_.dictionary_bytes);
  }
  open_waves_ += continued != nullptr || opens_new ? 1 : 0;
  if (continued != nullptr && (opens_new || !stays_open)) {
    give_back(first_feed);
  }
  if (opens_new) {
    last.feed->state = last.state;
  }
}

void StatePool::give_back(Feed& feed) {
  StreamState* state = std::exchange(feed.state, nullptr);
  reserved_bytes_ -= state->reserved_bytes;
  free_.push_back(state);
  for (const std::shared_ptr<Feed>& waiting : waiting_) {
    waiting->awaits_state = false;
    waiting->wake();
  }
  waiting_.clear();
}

void StatePool::abandon(Feed& feed) {
  if (feed.state != nullptr) {
    abandoned_.push_back(feed.state);
    give_back(feed);
  }
}

void StatePool::pass_abandoned_to(Wave& wave) {
  wave.abandoned.assign(abandoned_.begin(), abandoned_.end());
  abandoned_.clear();
}

void StatePool::fail_waiting(const Status& cause) noexcept {
  for (const std::shared_ptr<Feed>& feed : std::exchange(waiting_, {})) {
    feed->fail(cause);
  }
}

}  // namespace gunrar::gpu
