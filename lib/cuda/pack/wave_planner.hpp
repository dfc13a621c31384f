// Decides whose bytes go into the next wave. Host only, on the packer's thread.
#pragma once

#include <vector>

#include "cuda/backend.hpp"
#include "cuda/wave.hpp"

namespace gunrar::gpu {

// Jobs take turns by the wave, and those that leave room in one share it. A job that cannot go on,
// for want of input, of room for its output or of a dictionary, drops out until it is woken, so the
// pipeline never waits for one job.
class WavePlanner {
 public:
  WavePlanner(const Config& config, std::deque<StreamState>& states, uint64_t slab_bytes);

  void add(std::shared_ptr<Feed> feed) { rotation_.add(std::move(feed)); }
  [[nodiscard]] bool has_work() { return has_feed_in_turn() || !abandoned_.empty(); }

  // Gives the wave parts with about `target_bytes` of input, and holds their feeds.
  void plan(Wave& wave, size_t target_bytes) noexcept;
  // Once the packer has moved the cursors, and removed the parts that it had no room for. Returns
  // whether some job has now been packed to its end.
  bool commit(Wave& wave) noexcept;

  // A wave is committed only once it is split, and with RAR 2.9 blocks counted. Meanwhile its last
  // job may have further waves planned, each from about where the one before will end. Such a wave
  // changes nothing here until it is adopted. `turn_waves` is how many the job has had in a row.
  [[nodiscard]] bool may_plan_ahead(const Wave& wave, size_t turn_waves);
  void plan_ahead(Feed& feed, const Cursor& from, Wave& next, size_t target_bytes) noexcept;
  // The place after the part that was planned last.
  [[nodiscard]] const Cursor& planned_end() const { return planned_end_; }
  // After the first wave's commit: makes `next` the planned wave, unless it can no longer be that.
  [[nodiscard]] bool adopt(Wave& next) noexcept;

  void fail_planned(const Status& cause) noexcept;
  // Fails every feed that it knows of.
  void fail_all(const Status& cause) noexcept;

 private:
  // Whether a feed has left the wave open to others.
  enum class Ending : uint8_t { kAtBoundary, kWaveClosed };

  [[nodiscard]] bool has_feed_in_turn();
  void start(Wave& wave, size_t target_bytes);
  bool prepare(Feed& feed);
  Ending plan_feed(Feed& feed, Cursor cursor, Wave& wave);
  [[nodiscard]] bool belongs_in_next_wave(const Member& member, const Cursor& cursor,
                                          const Wave& wave) const;
  [[nodiscard]] bool has_state_for(uint64_t reach) const;
  bool can_start(Feed& feed, const Stream& stream);
  bool plan_part(Feed& feed, const Stream& stream, const Cursor& cursor, Wave& wave);
  [[nodiscard]] static bool is_exhausted(const Feed& feed);
  void commit_states(Wave& wave);
  void free_state(Feed& feed);
  void abandon_state(Feed& feed);

  const Config& config_;
  const uint64_t slab_bytes_;
  Rotation<Feed> rotation_;

  std::vector<StreamState*> free_states_;  // the last is the one for streams that start in a wave
  std::vector<StreamState*> abandoned_;
  uint64_t reserved_bytes_ = 0;
  std::vector<std::shared_ptr<Feed>> awaiting_state_;
  // Those whose metered part is being counted. Each holds a state, which bounds their number.
  std::vector<std::shared_ptr<Feed>> awaiting_report_;

  // The wave that is being planned.
  std::vector<std::shared_ptr<Feed>> planned_feeds_;
  Cursor planned_end_;
  size_t target_bytes_ = 0;
  size_t likely_stretches_ = 0;
  uint64_t streamed_bytes_ = 0;  // the likely output for destinations that the CPU writes to
  uint64_t whole_bytes_ = 0;     // the output of the members that lie whole in it
  uint64_t promised_bytes_ = 0;  // by the current feed
};

}  // namespace gunrar::gpu
