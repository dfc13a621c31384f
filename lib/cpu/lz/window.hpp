// The recent output of one stream, and the loop that replays sequences into it.
#pragma once

#include <cstdint>

#include "cpu/lz/chunk.hpp"
#include "os/pages.hpp"

namespace gunrar::cpu {

// A ring that wraps only between sequences, so no write is ever split:
//
//   [ held bytes ][ since the wrap ... head ... before the wrap ][ overshoot ]
//
// Whatever the dictionary's size, the most recent bytes stay in place for the output stage: the
// head of a filter that waits for its tail, and kKeptBytes more.
class Window {
 public:
  static constexpr size_t kKeptBytes = 4 * kMiB;
  // The most that one sequence writes, with the spill of its wide copies.
  static constexpr size_t kMaxStep = Sequence::kMaxLiterals + lz::kMaxMatchLength + 64;

  struct Replay {
    const Sequence* sequence;
    const uint8_t* literal;
    Recent inherited;
    uint64_t room;  // bytes that the member may still produce
    bool faulty;
  };

  struct Needs {
    uint64_t dictionary_size;
    uint64_t longest_filter;
    uint64_t max_output;  // bounds all that the stream will produce
  };

  // Returns the ring if it is large and its pages have yet to be faulted in, and otherwise nothing.
  MutableBytes start(const Needs& needs);
  // The memory that start() takes for that.
  static uint64_t bytes_for(const Needs& needs);

  // Replays sequences up to `end`, stopping early once about `quota` bytes are written or the ring
  // must wrap. Matches that reach outside the stream or the dictionary give zeros and a fault.
  void replay(Replay& state, const Sequence* end, size_t quota);

  [[nodiscard]] const uint8_t* head() const { return head_; }
  [[nodiscard]] size_t head_offset() const { return head_ - base_; }
  // How many bytes stay where they are, beside those that wait for a filter: kKeptBytes or more.
  [[nodiscard]] size_t kept_bytes() const { return kept_bytes_; }
  [[nodiscard]] bool must_wrap() const { return head_ >= wrap_at_; }
  // Moves the head to the start. The last `held_bytes` (at most a filter's length) stay just before
  // head().
  void wrap(size_t held_bytes);

 private:
  template <bool kPrefetches>
  void replay_plain(Replay& state, const Sequence* end, const uint8_t* limit);
  void replay_checked(Replay& state);

  Pages pages_;
  uint8_t* base_ = nullptr;
  uint8_t* head_ = nullptr;
  uint8_t* wrap_at_ = nullptr;
  size_t wrapped_at_ = 0;
  size_t kept_bytes_ = 0;
  uint64_t dictionary_size_ = 0;
};

}  // namespace gunrar::cpu
