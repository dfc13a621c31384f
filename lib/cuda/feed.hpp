// One job as the GPU backend sees it. This header needs no CUDA Toolkit.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "codec/rar29/format.hpp"
#include "codec/rar5/format.hpp"
#include "scheduling/rotation.hpp"
#include "work/input_stager.hpp"
#include "work/stream.hpp"

namespace gunrar::gpu {

class Inbox;
struct StreamState;

// Where a job's packed bytes go on.
struct Cursor {
  size_t stream = 0, member = 0;
  uint64_t packed_offset = 0;  // of a block's header, or in RAR 2.9 of a symbol
  size_t needed_bytes = rar5::kMaxBlockHeaderBytes;  // the least that holds that block
  uint32_t done_stretches = 0;                       // of that block, whose output is out already
  uint8_t bit = 0;                                   // in that byte
  // What the stream has had so far.
  bool has_parts = false, has_blocks = false, has_tables = false;

  void end_member(bool ends_stream) {
    *this = ends_stream ? Cursor{.stream = stream + 1}
                        : Cursor{.stream = stream,
                                 .member = member + 1,
                                 .has_parts = true,
                                 .has_blocks = has_blocks,
                                 .has_tables = has_tables};
  }
};

// Where a metered part that was cut short goes on.
struct Resumption {
  Cursor cursor;
  std::unique_ptr<rar29::State> rar29_state;
};

// The packer takes from it whenever it is the job's turn and there is something to take.
//
// Whoever may still touch the job has a hold on the feed: the job itself until the feed is closed,
// and each wave until its last byte of the job is delivered. The feed ends with the last hold.
class Feed : public std::enable_shared_from_this<Feed> {
 public:
  // `stager` is null if reading the job's members never blocks.
  Feed(std::shared_ptr<JobLink> link, StreamQueue& queue, InputStager* input_stager, Inbox& inbox);

  // For the job, and for the stages.
  void wake() noexcept;
  // No more of the job is packed. The feed ends when the waves that hold some have passed.
  void close() noexcept;
  // Also makes the stages drop what they have of it.
  void fail(const Status& cause) noexcept;
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] Status failure() const;

  // For the stages. try_hold() fails once the feed is closed.
  bool try_hold() noexcept;
  void release() noexcept;
  // It never turns false again, so what one stage has dropped, all later ones do.
  [[nodiscard]] bool is_dropped() const { return has_failed_ || !job.interruption().ok(); }
  // Whether the packed bytes come from the stager, and not from the members themselves.
  [[nodiscard]] bool is_staged() const { return stager != nullptr && stager->copies_bytes(); }

  // The decoder's report on a metered part: where to go on if it was cut, or else nothing.
  void report_metered(std::optional<Resumption> resumption) noexcept;
  // For the packer. Applies that report to the cursor, and says whether it has come.
  bool take_report();

  // These are valid under a hold.
  JobLink& job;
  StreamQueue& streams;
  InputStager* const stager;
  // Output that is on its way to a destination with bounded room.
  std::atomic<uint64_t> promised_bytes = 0;

  // These belong to the packer.
  Rotation<Feed>::Seat seat;
  Cursor cursor;
  std::unique_ptr<rar29::State> rar29_state;  // at the cursor; made when a stream is left open
  size_t bytes_to_skim = 0, last_skim_bytes = 0;
  StreamState* state = nullptr;  // while a stream is open between two waves
  bool awaits_report = false;
  bool awaits_state = false;

 private:
  friend class Inbox;

  Inbox& inbox_;
  std::shared_ptr<JobLink> link_;
  std::atomic<size_t> holds_ = 1;
  std::atomic<bool> is_closed_ = false, has_failed_ = false, has_ended_ = false;

  mutable std::mutex mutex_;
  Status failure_;
  bool has_report_ = false;
  std::optional<Resumption> resumption_;

  // The inbox's mutex guards these.
  bool is_in_inbox_ = false;
  std::shared_ptr<Feed> next_in_inbox_;
};

// The feeds for which something has changed, on their way to the packer.
class Inbox {
 public:
  // Returns false once the inbox is closed.
  bool post(std::shared_ptr<Feed> feed) noexcept;
  // Null if it is empty.
  std::shared_ptr<Feed> take() noexcept;
  // Waits until it is not empty, and returns false instead once it is closed.
  bool wait();
  void close() noexcept;
  [[nodiscard]] bool is_closed() const { return is_closed_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Feed> first_;
  Feed* last_ = nullptr;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace gunrar::gpu
