// Reads members for a job as a reader would, where no stream of the job's own produces them:
// repeats, a small selection from a solid archive, and the sources of hard links and file copies.
#pragma once

#include "engine/job/results.hpp"
#include "engine/read/cursor_pool.hpp"
#include "engine/read/member_file.hpp"

namespace gunrar {

// It works in the job's own steps, on one member at a time, and shares the cursors and the cache of
// the context's readers.
class Fetcher {
 public:
  // `may_exceed_limit` is as for MemoryBudget::Waiter: whether the job's own streams may hold their
  // memory until a member has been fetched.
  Fetcher(Context& context, JobLink& job, Results& results, Limits& limits, bool may_exceed_limit)
      : context_(context),
        job_(job),
        results_(results),
        limits_(limits),
        may_exceed_limit_(may_exceed_limit) {}

  // Passes on one piece of the fetched member whose turn it is. After kDone its slot is ready.
  // `owner` keeps the job alive.
  Step advance(size_t position, const std::shared_ptr<void>& owner) noexcept;

  struct Piece {
    uint64_t offset = 0;
    Bytes bytes{};                    // valid until the next call
    std::optional<Status> outcome{};  // set on the member's last piece
  };
  // Gives the next piece of entry `index`, which stays the same until a piece has an outcome. All
  // that is decoded for it is charged to `limits`, but for the entry itself if that `is_prepaid`.
  Piece read_piece(size_t index, const std::shared_ptr<Limits>& limits, bool is_prepaid) noexcept;

  // Between these two calls, one cursor serves members in rising order, however short memory is. So
  // they cost one pass over their solid run.
  void begin_pass();
  void end_pass() noexcept;

 private:
  Context& context_;
  JobLink& job_;
  Results& results_;
  Limits& limits_;
  const bool may_exceed_limit_;
  std::optional<CursorPool::Claim> pass_;
  std::unique_ptr<MemberFile> reader_;
  uint64_t offset_ = 0;
  std::vector<uint8_t> buffer_;
};

}  // namespace gunrar
