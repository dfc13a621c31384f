// All jobs share the GPU's host threads, so those must never wait for a caller's callback or for a
// key. The stager does such work beforehand, as an actor of the job that needs it.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "scheduling/memory_budget.hpp"
#include "work/stream.hpp"

namespace gunrar {

// It goes through the job's streams in order, ahead of the GPU. Thread-safe.
class InputStager final : public Actor {
 public:
  enum class Mode : uint8_t {
    // Only asks for the password and derives the keys, which the archive caches.
    kKeys,
    // Opens the members and copies their packed bytes, for an archive that is read through
    // callbacks. It also finishes them, since verifying may read again.
    kBytes,
  };
  struct Available {
    uint64_t end = 0;     // the packed bytes before this offset can be read at once
    bool is_all = false;  // no more will come
  };

  // `on_progress` is called when more has become available, or with the reason why no more can.
  InputStager(JobLink& job, StreamQueue& streams, size_t first_stream, Mode mode,
              MemoryBudget& budget, std::function<void(const Status&)> on_progress);

  [[nodiscard]] bool copies_bytes() const { return mode_ == Mode::kBytes; }
  [[nodiscard]] Available available(const Member& member) const;

  // read(), discard_before() and finish_later() are for Mode::kBytes. read() is like
  // Member::try_read, within what is available.
  Result<size_t> read(const Member& member, uint64_t offset, MutableBytes into) const;
  // Nothing before this place will be read again. It must not run at the same time as read().
  void discard_before(size_t entry_index, uint64_t offset);
  void finish_later(Member& member);

  // It reads nothing of the members that are published after this call.
  void stop() noexcept { is_stopped_ = true; }
  // Call it once the GPU is done with the job. The stager then finishes the members that
  // finish_later() gave it, and ends.
  void close() noexcept;
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  // Some packed bytes of a member. A buffer with no bytes marks the member's end.
  struct Buffer {
    size_t entry_index;
    uint64_t offset;
    std::vector<uint8_t> bytes;
    Status fault;  // why they end here, if a read failed
  };

  Step step() noexcept override;
  void finish_members() noexcept;
  Member* current_member();
  Step stage_for_a_while() noexcept;
  Step stage_some();
  Step copy_some(Member& member);
  void push(Buffer buffer);
  [[nodiscard]] const Buffer* find(size_t entry_index, uint64_t offset) const;

  JobLink& job_;
  StreamQueue& streams_;
  const Mode mode_;
  MemoryBudget& budget_;
  const std::function<void(const Status&)> on_progress_;

  // Only step() touches these.
  MemoryBudget::Waiter waiter_{*this, job_.priority};
  MemoryBudget::Reservation reservation_;
  size_t stream_index_, member_index_ = 0;
  uint64_t offset_ = 0;
  bool has_failed_ = false;

  std::atomic<size_t> keyed_entry_count_ = 0;
  std::atomic<bool> is_stopped_ = false, is_closed_ = false, has_ended_ = false;

  mutable std::mutex mutex_;
  std::deque<Buffer> buffers_;
  uint64_t held_bytes_ = 0;
  std::vector<Member*> to_finish_;
};

}  // namespace gunrar
