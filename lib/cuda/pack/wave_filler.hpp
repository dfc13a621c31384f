// Decides how much of a job goes into the wave that is being planned. Host only, on the packer's
// thread.
#pragma once

#include "cuda/front_end.hpp"
#include "cuda/pack/state_pool.hpp"

namespace gunrar::gpu {

class WaveFiller {
 public:
  // Why a feed adds no more to the wave.
  enum class Ending : uint8_t {
    kBetweenStreams,  // it has nothing more for now, and other feeds may follow
    kOtherFrontEnd,   // the same, but it has a stream for another wave
    kWaveClosed,      // the wave is full, or ends with a stream that is left open
  };

  WaveFiller(const Config& config, FindFrontEnd find_front_end, StatePool& states,
             uint64_t slab_bytes);

  // Empties the wave, which is to get about `target_bytes` of input.
  void start(Wave& wave, size_t target_bytes);
  // Adds the feed's members from `start` on, for as long as they fit.
  Ending add_parts(Feed& feed, const StreamPosition& start, Wave& wave);
  // Sets Wave::end, after the last feed's parts.
  void predict_end(Wave& wave) const;

 private:
  // As much of a StreamPosition as decides what a part gets.
  struct Place {
    size_t stream = 0, member = 0;
    uint64_t packed_offset = 0;
    size_t needed_bytes = 1;
    bool has_parts = false;
  };
  // What the feed's Destination says of all its members alike.
  struct Outlet {
    bool has_buffers = false, wants_bytes = false, is_on_device = false;
  };

  Ending add_streams(Feed& feed, const StreamPosition& start, Wave& wave);
  [[nodiscard]] bool belongs_in_next_wave(const Member& member, const Place& place,
                                          const Wave& wave) const;
  FrontEnd* front_end_of(Feed& feed, const Stream& stream) const;
  [[nodiscard]] bool is_full(const Wave& wave) const;
  WavePart* add_part(Feed& feed, const Stream& stream, Member& member, const Place& place,
                     Wave& wave);

  const Config& config_;
  const FindFrontEnd find_front_end_;
  StatePool& states_;
  const uint64_t slab_bytes_;

  // Of the wave that is being planned.
  size_t target_bytes_ = 0, most_parts_ = 0, most_stretches_ = 0;
  size_t likely_stretches_ = 0;
  uint64_t whole_bytes_ = 0;     // the output of the members that lie whole in it
  uint64_t streamed_bytes_ = 0;  // the likely output for destinations that the CPU writes to

  // Of the current feed.
  Outlet outlet_;
  uint64_t promised_bytes_ = 0;  // what its parts will add to Feed::promised_bytes
};

}  // namespace gunrar::gpu
