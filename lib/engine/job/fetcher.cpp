#include "engine/job/fetcher.hpp"

#include <utility>

namespace gunrar {

Step Fetcher::advance(size_t position, const std::shared_ptr<void>& owner) noexcept {
  Step step = Step::kDone;
  Status outcome = guarded([&] {
    const Result<Step> went = copy_piece(position, owner);
    step = went.ok() ? *went : Step::kDone;
    return went.status();
  });
  if (step == Step::kDone) {
    reader_.reset();
    outcome.update(guarded([&] { return job_.destination->close(position, outcome); }));
    results_.finish(position, std::exchange(offset_, 0), std::move(outcome));
  }
  return step;
}

Result<Step> Fetcher::copy_piece(size_t position, const std::shared_ptr<void>& owner) {
  constexpr uint64_t kPieceBytes = 256 * kKiB;
  GUNRAR_TRY(job_.interruption());
  const size_t index = results_[position].entry_index;
  if (!reader_) {
    const MemberFile::Terms terms{
        [limits = std::shared_ptr<Limits>(owner, &limits_)] { return limits; }, *job_.counters,
        job_.priority, true, may_exceed_limit_};
    Result<std::unique_ptr<MemberFile>> opened =
        MemberFile::open(context_, *job_.archive, index, terms, job_);
    GUNRAR_TRY(opened);
    reader_ = std::move(*opened);
    // With a byte to spare, one read takes a small member and shows that it has ended.
    const Entry& entry = job_.archive->entry(index);
    piece_.resize(entry.has(GUNRAR_ENTRY_SIZE_UNKNOWN) ? kPieceBytes
                                                       : std::min(entry.size, kPieceBytes) + 1);
  }
  size_t count = 0;
  Status outcome = reader_->read(offset_, piece_, count, job_);
  if (count != 0 && job_.destination->wants_bytes()) {
    outcome.update(job_.destination->write(position, offset_, Bytes(piece_).first(count)));
  }
  offset_ += count;
  GUNRAR_TRY(outcome);
  return count == piece_.size() ? Step::kMore : Step::kDone;
}

}  // namespace gunrar
