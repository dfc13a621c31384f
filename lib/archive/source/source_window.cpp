#include "archive/source/source_window.hpp"

namespace gunrar::archive {
namespace {

constexpr size_t kMinReadBytes = 2 * kKiB;
constexpr size_t kMaxReadAheadBytes = 128 * kKiB;
// Copying this much costs about as much as another system call.
constexpr uint64_t kNearbyBytes = 8 * kKiB;

}  // namespace

Bytes SourceWindow::fetch(uint64_t offset, size_t size) {
  if (offset >= source_.size() || !failure_.ok() || is_interrupted()) {
    return {};
  }
  failure_ = source_.await(saturating_add(offset, size));
  const uint64_t arrived = source_.arrived_bytes();
  if (offset >= arrived || !failure_.ok()) {
    return {};
  }
  const uint64_t available = arrived - offset;
  size = std::min(size, available);
  const uint64_t held_end = start_ + held_.size();
  if (offset >= start_ && offset + size <= held_end) {
    return held_.subspan(offset - start_, size);
  }

  const bool nearby = offset >= start_ && offset <= held_end + kNearbyBytes;
  read_ahead_ = std::clamp(nearby ? 2 * read_ahead_ : 0, kMinReadBytes, kMaxReadAheadBytes);
  const size_t count = std::min(available, std::max(size, read_ahead_));
  held_ = {};
  buffer_.resize(std::max(buffer_.size(), count));
  failure_ = source_.read(offset, MutableBytes(buffer_).first(count));
  if (!failure_.ok()) {
    return {};
  }
  start_ = offset;
  held_ = Bytes(buffer_).first(count);
  return held_.first(size);
}

}  // namespace gunrar::archive
