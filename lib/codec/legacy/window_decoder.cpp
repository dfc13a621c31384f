#include "codec/legacy/window_decoder.hpp"

#include <algorithm>

namespace gunrar::legacy {
namespace {

// Small enough that the bytes are still in the cache when they are written.
constexpr uint64_t kFlushBytes = 256 * kKiB;

constexpr uint64_t kStepBytes = 8 * kKiB;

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
  if (window_.position() >= end_) {
    const Status trailer = read_trailer();
    return close_member(input_.overrun() ? ends_early() : trailer);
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
  if (!shape_.size) {
    return Status(GUNRAR_UNSUPPORTED,
                  "the member's size is unknown, and its format has no end marker");
  }
  const uint64_t size = *shape_.size;
  input_.begin(*io_);
  if (size == 0 && !input_.has_bytes(1)) {
    stream_ = input_.read_failure().ok() ? Stream::kIntact : Stream::kBroken;
    return input_.read_failure();
  }

  is_open_ = true;
  write_failure_ = {};
  written_ = window_.position();
  end_ = saturating_add(written_, size);
  next_flush_ = window_.position() + std::min<uint64_t>(kFlushBytes, window_.reach() / 2);
  begin_member(shape_);
  return std::nullopt;
}

Status WindowDecoder::decode_some() {
  WindowCursor cursor =
      window_.open_cursor(std::min({end_, next_flush_, window_.position() + kStepBytes}));
  const Status status = step(cursor);
  if (input_.overrun()) {
    return ends_early();
  }
  window_.close_cursor(cursor);
  GUNRAR_TRY(status);
  if (window_.position() >= next_flush_) {
    GUNRAR_TRY(flush());
    next_flush_ = window_.position() + std::min<uint64_t>(kFlushBytes, window_.reach() / 2);
  }
  return {};
}

// Nothing beyond the member's size is ever written. Once a write has failed, this only repeats that
// failure.
Status WindowDecoder::flush() {
  for (const Bytes bytes : window_.pieces(written_, std::min(window_.position(), end_))) {
    if (write_failure_.ok() && !bytes.empty()) {
      write_failure_ = io_->write(bytes);
      written_ += bytes.size();
    }
  }
  return write_failure_;
}

Status WindowDecoder::close_member(const Status& fault) {
  GUNRAR_TRY(flush());
  if (input_.overrun()) {
    GUNRAR_TRY(input_.read_failure());
  }
  if (written_ != end_) {
    return fault.ok() ? ends_early() : fault;
  }
  if (fault.ok()) {
    stream_ = Stream::kIntact;
  }
  // A fault after the last byte harms only the solid members that follow.
  return {};
}

}  // namespace gunrar::legacy
