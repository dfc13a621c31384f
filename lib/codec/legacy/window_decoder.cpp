#include "codec/legacy/window_decoder.hpp"

#include <algorithm>

namespace gunrar::legacy {
namespace {

// Small enough that the bytes are still in the cache when they are written, and that with one
// filtered block held back they are far from filling the window.
constexpr uint64_t kFlushBytes = 256 * kKiB;

// Not GUNRAR_TRUNCATED: a short archive is a failed read, whereas here every packed byte arrived.
Status ends_early() {
  return {GUNRAR_CORRUPT, "the packed data ends before the member does"};
}

}  // namespace

Status WindowDecoder::decode(const MemberShape& shape, MemberIo& io) {
  if (!shape.solid || stream_ == Stream::kUnused) {
    window_.reset();
    reset();
  } else if (stream_ == Stream::kBroken) {
    return {GUNRAR_CORRUPT, "the member depends on an earlier one that is damaged"};
  }
  stream_ = Stream::kBroken;
  if (!shape.size && ending_ == Ending::kBySize) {
    return {GUNRAR_UNSUPPORTED, "the member's size is unknown, and its format has no end marker"};
  }
  const uint64_t size = shape.size.value_or(UINT64_MAX);
  input_.begin(io);
  output_.begin(io, size);
  if (size == 0 && !input_.has_bytes(1)) {
    GUNRAR_TRY(input_.read_failure());
    stream_ = Stream::kIntact;
    return {};
  }

  ended_ = false;
  begin_member(shape);
  const Status fault = decode_tokens(size);
  GUNRAR_TRY(output_.flush());
  if (input_.overrun()) {
    GUNRAR_TRY(input_.read_failure());
  }
  if (output_.written_bytes() != shape.size.value_or(output_.decoded_bytes())) {
    return fault.ok() ? ends_early() : fault;
  }
  if (fault.ok()) {
    stream_ = Stream::kIntact;
  }
  // A fault after the last byte harms only the solid members that follow.
  return shape.size ? Status() : fault;
}

Status WindowDecoder::decode_tokens(uint64_t size) {
  // The end marker comes after the last byte, and tells how the next member starts.
  const uint64_t goal = saturating_add(saturating_add(window_.position(), size),
                                       ending_ == Ending::kByMarker ? 1 : 0);
  const uint64_t flush_bytes = std::min<uint64_t>(kFlushBytes, window_.reach() / 2);
  uint64_t next_flush = window_.position() + flush_bytes;
  while (!ended_ && window_.position() < goal) {
    WindowCursor cursor = window_.open_cursor(std::min(goal, next_flush));
    const Status status = step(cursor);
    if (input_.overrun()) {
      return ends_early();
    }
    window_.close_cursor(cursor);
    GUNRAR_TRY(status);
    if (window_.position() >= next_flush) {
      GUNRAR_TRY(output_.flush());
      next_flush = window_.position() + flush_bytes;
    }
  }
  if (ending_ == Ending::kByMarker) {
    return ended_ ? Status() : Status(GUNRAR_CORRUPT, "the packed data outlasts the member");
  }
  const Status status = read_trailer();
  return input_.overrun() ? ends_early() : status;
}

}  // namespace gunrar::legacy
