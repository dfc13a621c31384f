#include "codec/legacy/window_decoder.hpp"

#include <algorithm>

namespace gunrar::legacy {
namespace {

// Small enough that the bytes are still in the cache when they are written.
constexpr uint64_t kFlushBytes = 256 * kKiB;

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
  if (decoded_ >= *shape_.size) {
    const Status trailer = read_trailer();
    return close_member(input_.overrun() ? ends_early() : trailer);
  }
  const Status fault = decode_some();
  return fault.ok() ? std::nullopt : std::optional(close_member(fault));
}

// Returns the outcome of a member that has nothing to decode.
std::optional<Status> WindowDecoder::open_member() {
  if (!shape_.solid || history_ == History::kNone) {
    window_.start({.dictionary_size = dictionary_size_});
    reset();
  } else if (history_ == History::kBroken) {
    return Status(GUNRAR_CORRUPT, "the member depends on an earlier one that is damaged");
  }
  history_ = History::kBroken;
  if (!shape_.size) {
    return Status(GUNRAR_UNSUPPORTED,
                  "the member's size is unknown, and its format has no end marker");
  }
  input_.begin(*io_);
  if (*shape_.size == 0 && !input_.has_bytes(1)) {
    history_ = input_.read_failure().ok() ? History::kIntact : History::kBroken;
    return input_.read_failure();
  }

  is_open_ = true;
  write_failure_ = {};
  decoded_ = 0;
  flushed_ = 0;
  begin_member();
  return std::nullopt;
}

Status WindowDecoder::decode_some() {
  TokenWriter out{{sequences_.data(), literals_.data(), literals_.data()},
                  static_cast<int64_t>(std::min<uint64_t>(*shape_.size - decoded_, kStepBytes))};
  Status status = step(out);
  if (input_.overrun()) {
    return ends_early();
  }
  out.sequences.end_literals();
  GUNRAR_TRY(replay(out.sequences.next_sequence));
  return status;
}

// Replay::faulty is ignored: these formats leave a match from outside the window to the checksum.
Status WindowDecoder::replay(const lz::Sequence* end) {
  lz::Window::Replay state{sequences_.data(), literals_.data(), {}, UINT64_MAX, false};
  while (state.sequence != end) {
    const uint8_t* before = window_.head();
    window_.replay(state, end, SIZE_MAX);
    decoded_ += window_.head() - before;
    if (window_.must_wrap() || decoded_ - flushed_ >= kFlushBytes) {
      GUNRAR_TRY(flush());
    }
    if (window_.must_wrap()) {
      window_.wrap(0);
    }
  }
  return {};
}

// Nothing beyond the member's size is ever written. Once a write has failed, this only repeats that
// failure.
Status WindowDecoder::flush() {
  const uint64_t end = std::min(decoded_, *shape_.size);
  if (write_failure_.ok() && flushed_ < end) {
    write_failure_ = io_->write({window_.head() - (decoded_ - flushed_), end - flushed_});
  }
  flushed_ = decoded_;
  return write_failure_;
}

Status WindowDecoder::close_member(const Status& fault) {
  GUNRAR_TRY(flush());
  if (input_.overrun()) {
    GUNRAR_TRY(input_.read_failure());
  }
  if (decoded_ < *shape_.size) {
    return fault.ok() ? ends_early() : fault;
  }
  if (fault.ok()) {
    history_ = History::kIntact;
  }
  // A fault after the last byte harms only the solid members that follow.
  return {};
}

}  // namespace gunrar::legacy
