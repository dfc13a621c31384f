#include "engine/read/verified_file.hpp"

#include <algorithm>
#include <utility>

#include "engine/read/decoded_file.hpp"
#include "engine/read/resumed_file.hpp"

namespace gunrar {
namespace {

constexpr size_t kRangeBytes = RangeChecksums::kRangeBytes;
// The first pass reads this much at a time, so that it is checksummed while it is in the cache.
constexpr size_t kPieceBytes = 4 * kRangeBytes;

}  // namespace

bool VerifiedFile::has_index(const Archive& archive, size_t index, const Terms& terms) {
  const Entry& entry = archive.entry(index);
  return terms.caller != nullptr && terms.verifies_seeks && entry.is_compressed() &&
         entry.room() > kRangeBytes && !archive.is_sequential();
}

VerifiedFile::VerifiedFile(std::unique_ptr<MemberFile> file, std::unique_ptr<MemberFile> resumed,
                           Context& context, Archive& archive, size_t index, const Terms& terms)
    : file_(std::move(file)),
      resumed_(std::move(resumed)),
      context_(context),
      pool_(context.cursors()),
      archive_(archive),
      index_(index),
      terms_(terms),
      room_(archive.entry(index).room()),
      has_index_(has_index(archive, index, terms)),
      verified_(find_checksums()) {}

// An index is of no use without checksums.
VerifiedFile::~VerifiedFile() {
  ahead_.reset();
  file_.reset();
  if (has_index_ && (resumed_ || has_sought_) && first_pass_.size() > kPieceBytes &&
      !pool_.find_checksums(archive_, index_)) {
    pool_.members().forget_index(archive_, index_);
  }
}

// The index would lead a reader past its limits.
std::shared_ptr<const RangeChecksums> VerifiedFile::find_checksums() const {
  auto found = terms_.verifies_seeks && room_ > kRangeBytes ? pool_.find_checksums(archive_, index_)
                                                            : nullptr;
  return found && has_index_ && !terms_.limits()->check(found->size()).ok() ? nullptr : found;
}

Status VerifiedFile::read(uint64_t offset, MutableBytes into, size_t& count,
                          const Interruption& interruption) {
  if (offset == next_offset_ && !has_sought_ && !has_skipped_) {
    consider_reading_ahead(into.size());
  }
  Status outcome = guarded([&]() -> Status {
    if (!verified_ && offset == first_pass_.size() && !has_skipped_) {
      return read_on(into, count, interruption);
    }
    if (!verified_ && into.empty() && offset < room_) {
      return {};
    }
    has_sought_ = has_sought_ || offset != next_offset_;
    if (!terms_.verifies_seeks) {
      return read_unverified(offset, into, count, interruption);
    }
    const bool uses_index = has_index_ && has_sought_;
    if (uses_index && !verified_) {
      file_->note_seek(false);
    }
    GUNRAR_TRY(verified_ ? Status() : get_checksums(interruption));
    if (uses_index) {
      file_->note_seek(true);
    }
    GUNRAR_TRY(check_what_was_given(interruption));
    return read_verified(offset, into, count, interruption);
  });
  next_offset_ = offset + count;
  return outcome;
}

// Even with another reader's checksums at hand, a job is the faster way through a large member.
void VerifiedFile::consider_reading_ahead(size_t size) {
  if (has_tried_ahead_ || verdict_ || terms_.caller == nullptr ||
      next_offset_ != first_pass_.size() ||
      !ReadAhead::is_due(context_, archive_, index_, next_offset_, size)) {
    return;
  }
  has_tried_ahead_ = true;
  if (archive_.is_sequential() && !(kept_input_ = KeptInput::for_gpu(context_, archive_, index_))) {
    return;
  }
  ahead_ = ReadAhead::start(context_, *terms_.caller, index_,
                            resumed_ ? keep_resume_points(context_, archive_, index_) : nullptr);
  if (ahead_) {
    file_->end_pass();
    verified_.reset();
  } else {
    kept_input_.reset();
  }
}

// Takes the first pass further. A failure that may not come again, such as a failed read or a
// timeout, leaves the pass where it has got to.
Status VerifiedFile::read_on(MutableBytes into, size_t& count, const Interruption& interruption) {
  if (ahead_) {
    const size_t before = count;
    GUNRAR_TRY(ahead_->read(first_pass_, into, count, interruption));
    const std::optional<Status> outcome = ahead_->outcome();
    if (!outcome) {
      return {};
    }
    // After any other failure, such as the GPU's or the closing of the context, `file_` goes on.
    if (outcome->ok() || is_fault_of_data(*outcome)) {
      verdict_ = outcome;
    }
    ahead_.reset();
    into = into.subspan(count - before);
  }
  while (!verdict_) {
    const MutableBytes piece = into.first(std::min(into.size(), kPieceBytes));
    const uint64_t offset = first_pass_.size();
    first_pass_.reserve(piece.size());
    size_t got = 0;
    Status outcome = guarded([&] { return file_->read(offset, piece, got, interruption); });
    // A decoder that had to start again verifies the bytes that it skipped to get here, which are
    // to stand for those that were given before.
    if (const Skipped skipped = file_->skipped();
        skipped.bytes >= offset && skipped.bytes - offset <= got &&
        skipped.crc32 != update_crc32(first_pass_.crc32(), piece.first(skipped.bytes - offset))) {
      verdict_ = has_changed();
      break;
    }
    first_pass_.add(piece.first(got));
    count += got;
    into = into.subspan(got);
    if (outcome.code() == GUNRAR_UNVERIFIED) {
      outcome = guarded([&] { return file_->verify(first_pass_.crc32()); });
    }
    if (outcome.ok() ? got < piece.size() || offset + got == room_ : is_fault_of_data(outcome)) {
      verdict_ = outcome;
    } else if (!outcome.ok() || into.empty()) {
      return outcome;
    }
  }
  return *verdict_;
}

// They come from this reader's first pass, or from that of another which is quicker to seek.
Status VerifiedFile::get_checksums(const Interruption& interruption) {
  if (verdict_ || !has_index_) {
    return finish_first_pass(interruption);
  }
  while (!pool_.try_begin_verifying(archive_, index_)) {
    GUNRAR_TRY(interruption.interruption());
    pause_reader();
  }
  Status outcome = guarded([&] {
    verified_ = find_checksums();
    return verified_ ? Status() : finish_first_pass(interruption);
  });
  pool_.end_verifying(archive_, index_);
  if (verified_) {
    ahead_.reset();
  }
  return outcome;
}

Status VerifiedFile::finish_first_pass(const Interruption& interruption) {
  range_.resize(std::min<uint64_t>(kRangeBytes, room_));
  while (!verdict_) {
    const uint64_t offset = first_pass_.size();
    size_t count = 0;
    range_start_ = UINT64_MAX;
    GUNRAR_TRY(read_on(MutableBytes(range_).subspan(offset % kRangeBytes), count, interruption));
    // The last range is kept, since formats with an index at their end are read from there.
    is_range_verified_ = offset % kRangeBytes == 0;
    range_start_ = is_range_verified_ ? offset : UINT64_MAX;
    range_filled_ = count;
    if (has_index_ && !resumed_ && is_range_verified_ && count != 0) {
      keep_range();
    }
  }
  GUNRAR_TRY(*verdict_);
  verified_ = std::make_shared<const RangeChecksums>(first_pass_);
  first_pass_ = {};
  if (verified_->size() > kRangeBytes) {
    pool_.keep_checksums(archive_, index_, verified_);
  }
  return {};
}

// A reader that has taken the checksums of another has given bytes that no verdict covers yet.
Status VerifiedFile::check_what_was_given(const Interruption& interruption) {
  const uint64_t size = first_pass_.size();
  if (size == 0) {
    return {};
  }
  if (size > verified_->size()) {
    return has_changed();
  }
  const uint64_t start = (size - 1) / kRangeBytes * kRangeBytes;
  GUNRAR_TRY(load_range(start, interruption));
  if (verified_->crc32_with(start, Bytes(range_).first(size - start)) != first_pass_.crc32()) {
    return has_changed();
  }
  first_pass_ = {};
  return {};
}

Status VerifiedFile::read_verified(uint64_t offset, MutableBytes into, size_t& count,
                                   const Interruption& interruption) {
  while (offset < verified_->size() && !into.empty()) {
    GUNRAR_TRY(load_range(offset - offset % kRangeBytes, interruption));
    const Bytes rest = Bytes(range_).first(range_filled_).subspan(offset % kRangeBytes);
    const size_t copied = std::min(rest.size(), into.size());
    std::copy_n(rest.begin(), copied, into.begin());
    offset += copied;
    count += copied;
    into = into.subspan(copied);
  }
  return {};
}

MemberCache::Key VerifiedFile::range_key(uint64_t start) const {
  return {&archive_, index_, MemberCache::Kind::kRange, start};
}

void VerifiedFile::keep_range() {
  pool_.members().add(range_key(range_start_), {range_.data(), range_.data() + range_filled_});
}

Status VerifiedFile::load_range(uint64_t start, const Interruption& interruption) {
  const Status outcome = fetch_range(start, interruption);
  return is_fault_of_data(outcome) && file_->distrust_points() ? fetch_range(start, interruption)
                                                               : outcome;
}

// Without `resumed_`, the ranges on the way are kept too, as far as the cache holds them.
Status VerifiedFile::fetch_range(uint64_t start, const Interruption& interruption) {
  if (start == range_start_ && is_range_verified_) {
    return {};
  }
  if (!has_index_ || !has_sought_) {
    return decode_range(*file_, start, interruption);
  }
  MemberCache& cache = pool_.members();
  if (const MemberCache::Contents kept = cache.find(range_key(start))) {
    if (verified_->matches(start, *kept)) {
      range_start_ = UINT64_MAX;
      range_ = *kept;
      range_start_ = start;
      range_filled_ = range_.size();
      is_range_verified_ = true;
      return {};
    }
    cache.forget_index(archive_, index_);
  }
  if (resumed_) {
    file_->end_pass();
    const bool goes_straight_on = start == range_start_ + kRangeBytes;
    Status outcome = decode_range(*resumed_, start, interruption);
    if (is_fault_of_data(outcome)) {
      // The point may be from a pass that misread the archive.
      cache.forget_index(archive_, index_);
      resumed_->end_pass();
      outcome = decode_range(*resumed_, start, interruption);
    }
    if (outcome.ok() && !goes_straight_on) {
      keep_range();
    }
    return outcome;
  }
  const bool is_begun = start == range_start_ && range_filled_ != 0;
  const uint64_t first =
      is_begun ? start
               : std::max(file_->start_of_way_to(start), start - std::min(start, cache.capacity()));
  for (uint64_t each = round_up(first, kRangeBytes); each <= start; each += kRangeBytes) {
    GUNRAR_TRY(decode_range(*file_, each, interruption));
    keep_range();
  }
  return {};
}

Status VerifiedFile::decode_range(MemberFile& file, uint64_t start,
                                  const Interruption& interruption) {
  if (std::exchange(range_start_, start) != start) {
    range_filled_ = 0;
    is_range_verified_ = false;
  }
  if (is_range_verified_) {
    return {};
  }
  range_.resize(std::min<uint64_t>(kRangeBytes, verified_->size() - start));
  size_t count = 0;
  Status outcome = file.read(start + range_filled_, MutableBytes(range_).subspan(range_filled_),
                             count, interruption);
  range_filled_ += count;
  // At the member's end, `outcome` is the verdict on a later pass, which this range does not need.
  is_range_verified_ = range_filled_ == range_.size() && verified_->matches(start, range_);
  if (is_range_verified_) {
    return {};
  }
  if (range_filled_ != range_.size() && !outcome.ok() && !is_fault_of_data(outcome) &&
      outcome.code() != GUNRAR_UNVERIFIED) {
    return outcome;
  }
  range_filled_ = 0;
  return has_changed();
}

Status VerifiedFile::read_unverified(uint64_t offset, MutableBytes into, size_t& count,
                                     const Interruption& interruption) {
  has_skipped_ = true;
  ahead_.reset();
  size_t got = 0;
  const Status outcome = guarded([&] { return file_->read(offset, into, got, interruption); });
  count += got;
  const bool is_at_end = got < into.size() || offset + got >= room_;
  return outcome.ok() && is_at_end ? Status(GUNRAR_UNVERIFIED) : outcome;
}

}  // namespace gunrar
