#include "codec/legacy/window_decoder.hpp"

#include <algorithm>

namespace gunrar::legacy {
namespace {

// Small enough that the bytes are still in the cache when they are written, and that with one
// filtered block held back they are far from filling the window.
constexpr uint64_t kFlushBytes = 256 * kKiB;

// PPMd at its slowest takes some milliseconds for this much.
constexpr uint64_t kStepBytes = 2 * kKiB;

// Not GUNRAR_TRUNCATED: a short archive is a failed read, whereas here every packed byte arrived.
Status ends_early() {
  return {GUNRAR_CORRUPT, "the packed data ends before the member does"};
}

}  // namespace

void WindowDecoder::begin(const MemberShape& shape, MemberIo& io) {
  shape_ = shape;
  io_ = &io;
  is_open_ = false;
}

std::optional<Status> WindowDecoder::advance() {
  if (!is_open_) {
    return open_member();
  }
  if (ended_ || window_.position() >= goal_) {
    return close_member(check_ending());
  }
  const Status fault = decode_some();
  return fault.ok() ? std::nullopt : std::optional(close_member(fault));
}

// Returns the outcome of a member that has nothing to decode.
std::optional<Status> WindowDecoder::open_member() {
  if (!shape_.solid || stream_ == Stream::kUnused) {
    window_.reset();
    reset();
  } else if (stream_ == Stream::kBroken) {
    return Status(GUNRAR_CORRUPT, "the member depends on an earlier one that is damaged");
  }
  stream_ = Stream::kBroken;
  if (!shape_.size && ending_ == Ending::kBySize) {
    return Status(GUNRAR_UNSUPPORTED,
                  "the member's size is unknown, and its format has no end marker");
  }
  const uint64_t size = shape_.size.value_or(UINT64_MAX);
  input_.begin(*io_);
  output_.begin(*io_, size);
  if (size == 0 && !input_.has_bytes(1)) {
    stream_ = input_.read_failure().ok() ? Stream::kIntact : Stream::kBroken;
    return input_.read_failure();
  }

  is_open_ = true;
  ended_ = false;
  // The end marker comes after the last byte, and tells how the next member starts.
  goal_ = saturating_add(saturating_add(window_.position(), size),
                         ending_ == Ending::kByMarker ? 1 : 0);
  next_flush_ = window_.position() + std::min<uint64_t>(kFlushBytes, window_.reach() / 2);
  begin_member(shape_);
  return std::nullopt;
}

Status WindowDecoder::decode_some() {
  WindowCursor cursor =
      window_.open_cursor(std::min({goal_, next_flush_, window_.position() + kStepBytes}));
  const Status status = step(cursor);
  if (input_.overrun()) {
    return ends_early();
  }
  window_.close_cursor(cursor);
  GUNRAR_TRY(status);
  if (window_.position() >= next_flush_) {
    GUNRAR_TRY(output_.flush());
    next_flush_ = window_.position() + std::min<uint64_t>(kFlushBytes, window_.reach() / 2);
  }
  return {};
}

Status WindowDecoder::check_ending() {
  if (ending_ == Ending::kByMarker) {
    return ended_ ? Status() : Status(GUNRAR_CORRUPT, "the packed data outlasts the member");
  }
  const Status status = read_trailer();
  return input_.overrun() ? ends_early() : status;
}

Status WindowDecoder::close_member(const Status& fault) {
  GUNRAR_TRY(output_.flush());
  if (input_.overrun()) {
    GUNRAR_TRY(input_.read_failure());
  }
  if (output_.written_bytes() != shape_.size.value_or(output_.decoded_bytes())) {
    return fault.ok() ? ends_early() : fault;
  }
  if (fault.ok()) {
    stream_ = Stream::kIntact;
  }
  // A fault after the last byte harms only the solid members that follow.
  return shape_.size ? Status() : fault;
}

}  // namespace gunrar::legacy
