// A job that decodes one large member ahead of its reader, on the GPU or on all cores.
#pragma once

#include <memory>
#include <optional>

#include "cpu/deflate/resuming_destination.hpp"
#include "engine/read/member_file.hpp"
#include "engine/read/range_checksums.hpp"

namespace gunrar {

// The failure of a member whose bytes differ between two passes.
Status has_changed();

// The job starts at the member's first byte. What the reader has given before is dropped, once it
// has proved to be the same, so the job's verdict covers those bytes too. It runs the source's
// callbacks only during read(). One thread at a time.
class ReadAhead {
 public:
  // Whether a first pass that has given `offset` bytes, and is asked for `size` more, gains by it.
  static bool is_due(Context& context, const Archive& archive, size_t index, uint64_t offset,
                     size_t size);
  // Null if the context has no room for it.
  static std::unique_ptr<ReadAhead> start(Context& context, const MemberFile::Caller& caller,
                                          size_t index, cpu::OnResumePoint on_resume_point);
  // Cancels the job and waits for it.
  ~ReadAhead();
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  // Gives the bytes that follow those of `pass`, and adds them to it and to `count`. It fills
  // `into` unless it is interrupted or there is an outcome(), which the last byte waits for.
  Status read(RangeChecksums& pass, MutableBytes into, size_t& count,
              const Interruption& interruption);
  // That of the member, once the job has ended and all its bytes are taken.
  [[nodiscard]] const std::optional<Status>& outcome() const { return outcome_; }

 private:
  class Queue;

  ReadAhead(Context& context, uint64_t room, int64_t priority);
  Status read_with_gate(RangeChecksums& pass, MutableBytes into, size_t& count,
                        const Interruption& interruption);
  void take(size_t size, uint8_t* to, RangeChecksums& sums);
  Status await_job();

  Context& context_;
  const uint64_t room_;
  const std::shared_ptr<WorkQueue> workers_;
  Job* job_ = nullptr;      // a handle
  Queue* queue_ = nullptr;  // the job's destination
  RangeChecksums dropped_;
  uint64_t taken_ = 0;
  std::optional<Status> outcome_;
};

}  // namespace gunrar
