// Makes the members of a job with random access that no stream of its own produces: repeats, and a
// small selection from a solid archive.
#pragma once

#include "engine/job/results.hpp"
#include "engine/read/member_file.hpp"

namespace gunrar {

// Each is read in its turn, as a caller would read it, and so shares the cursors and the cache of
// the context's readers.
class Fetcher {
 public:
  Fetcher(Context& context, JobLink& job, Results& results, Limits& limits, bool may_exceed_limit)
      : context_(context),
        job_(job),
        results_(results),
        limits_(limits),
        may_exceed_limit_(may_exceed_limit) {}

  // Passes on one piece of the member whose turn it is. After kDone its slot is ready. `owner`
  // keeps the job alive.
  Step advance(size_t position, const std::shared_ptr<void>& owner) noexcept;

 private:
  Result<Step> copy_piece(size_t position, const std::shared_ptr<void>& owner);

  Context& context_;
  JobLink& job_;
  Results& results_;
  Limits& limits_;
  const bool may_exceed_limit_;
  std::unique_ptr<MemberFile> reader_;
  uint64_t offset_ = 0;
  std::vector<uint8_t> piece_;
};

}  // namespace gunrar
