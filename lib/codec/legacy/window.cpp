#include "codec/legacy/window.hpp"

#include <algorithm>

namespace gunrar::legacy {
namespace {

// Extends a pattern of `period` bytes that ends at `target`, and may write 7 bytes too many.
void repeat_pattern(uint8_t* target, size_t period, size_t length) {
  constexpr size_t kWord = 8;
  // By period, its least multiple that holds a word.
  static constexpr std::array<uint8_t, kWord> kStrides = {0, 8, 8, 9, 8, 10, 12, 14};
  size_t stride = period;
  size_t done = 0;
  if (period < kWord) {
    const uint8_t* source = target - period;
    for (; done < kWord; ++done) {
      target[done] = source[done];
    }
    stride = kStrides[period];
  }
  for (; done < length; done += kWord) {
    std::memcpy(target + done, target + done - stride, kWord);
  }
}

}  // namespace

void WindowCursor::copy_carefully(uint8_t* bytes, size_t at, size_t wrapped_at, size_t reach,
                                  size_t distance, size_t length) {
  if (distance == 0 || distance > std::min(reach, at + wrapped_at)) {
    std::memset(bytes + at, 0, length);
  } else if (distance > at) {
    for (size_t end = at + length; at < end; ++at) {
      bytes[at] = bytes[at < distance ? wrapped_at + at - distance : at - distance];
    }
  } else if (distance == 1) {
    std::memset(bytes + at, bytes[at - 1], length);
  } else {
    repeat_pattern(bytes + at, distance, length);
  }
}

Window::Window(size_t reach)
    : reach_(reach), bytes_(std::make_unique_for_overwrite<uint8_t[]>(reach + 2 * kTokenSpan)) {}

void Window::reset() {
  at_ = 0;
  wrapped_at_ = 0;
  ring_start_ = 0;
}

WindowCursor Window::open_cursor(uint64_t stop) {
  const size_t wrap_at = reach_ + kTokenSpan;
  if (at_ >= wrap_at) {
    ring_start_ += at_;
    wrapped_at_ = at_;
    at_ = 0;
  }
  return {bytes_.get(), at_, std::min(stop - ring_start_, wrap_at), wrapped_at_, reach_};
}

std::array<Bytes, 2> Window::pieces(uint64_t begin, uint64_t end) const {
  const uint64_t seam = std::clamp(ring_start_, begin, end);
  std::array<Bytes, 2> result;
  if (begin < seam) {
    result[0] = {&bytes_[wrapped_at_ - (ring_start_ - begin)], seam - begin};
  }
  if (seam < end) {
    result[1] = {&bytes_[seam - ring_start_], end - seam};
  }
  return result;
}

}  // namespace gunrar::legacy
