#include "cpu/stored/stored_decoder.hpp"

#include <algorithm>

namespace gunrar::cpu {
namespace {

constexpr size_t kStepBytes = 1 * kMiB;

}  // namespace

void StoredDecoder::start(Stream& stream) {
  StreamDecoder::start(stream);
  offset_ = 0;
  goes_by_ranges_ = false;
}

void StoredDecoder::stop() noexcept {
  ranges_.stop();
  delivery_.abandon();
}

Progress StoredDecoder::step() {
  Member& member = stream()[0];
  if (offset_ == 0 && !goes_by_ranges_) {
    member.open();
    goes_by_ranges_ = StoredRanges::suits(member);
    if (goes_by_ranges_) {
      ranges_.start(member);
    }
  }
  if (goes_by_ranges_) {
    if (ranges_.step()) {
      return Progress::kMore;
    }
    ranges_.stop();
    member.finish();
    return Progress::kDone;
  }
  const Bytes bytes = offset_ < member.room() ? read(member) : Bytes();
  delivery_.wait();
  offset_ += bytes.size();
  const bool is_over = bytes.empty() || member.output_failed();
  if (is_over || offset_ == member.room()) {
    if (!is_over) {
      member.deliver(bytes);
    }
    member.finish();
    return Progress::kDone;
  }
  // Before the next read asks for a volume, all that came before it is to be out.
  if (!member.view().empty() || member.job().archive->opens_volumes_on_demand()) {
    member.deliver(bytes);
  } else {
    delivery_ = member.job().workers->start([&member, bytes] { member.deliver(bytes); });
  }
  return Progress::kMore;
}

Bytes StoredDecoder::read(Member& member) {
  const size_t wanted = std::min<uint64_t>(kStepBytes, member.room() - offset_);
  if (const Bytes view = member.view(); offset_ < view.size()) {
    return view.subspan(offset_, std::min<size_t>(wanted, view.size() - offset_));
  }
  const StageTimer timer(member.job().counters->read_ns);
  Pages& buffer = buffers_[next_buffer_];
  next_buffer_ ^= 1;
  buffer.reserve(kStepBytes);
  const MutableBytes space(buffer.data(), wanted);
  return space.first(member.read(offset_, space));
}

}  // namespace gunrar::cpu
