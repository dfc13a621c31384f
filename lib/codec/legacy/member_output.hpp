// The way from the window, through any filters, to the member's reader.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "codec/legacy/decoder.hpp"
#include "codec/legacy/filter_records.hpp"
#include "codec/legacy/window.hpp"

namespace gunrar::legacy {

inline constexpr size_t kMaxWaitingFilters = 8192;
// Bounds the work for each byte of output. RAR itself puts one filter on a block.
inline constexpr size_t kMaxFiltersPerBlock = 8;

class MemberOutput {
 public:
  explicit MemberOutput(const Window& window) : window_(window) {}

  // The member starts at the window's position. Nothing beyond `size` bytes is ever written.
  void begin(MemberIo& io, uint64_t size);
  // Blocks must come in order and lie apart, unless they are the very same.
  Status add_filter(const FilterCall& call);
  // Writes all that the window holds, up to the first filtered block that is incomplete. Once a
  // write has failed, it only repeats that failure.
  Status flush();

  // Decoded in this member and the solid ones before it, and in this member alone.
  [[nodiscard]] uint64_t stream_bytes() const { return window_.position(); }
  [[nodiscard]] uint64_t decoded_bytes() const { return window_.position() - start_; }
  [[nodiscard]] uint64_t written_bytes() const { return written_ - start_; }

 private:
  struct WaitingFilter {
    Filter filter;
    uint64_t begin;
    uint64_t end;
  };

  Status write(Bytes bytes);
  Status write_plain(uint64_t end);
  Status write_filtered_block();

  const Window& window_;
  MemberIo* io_ = nullptr;
  // Positions in the window.
  uint64_t start_ = 0;
  uint64_t written_ = 0;
  uint64_t end_ = 0;
  std::deque<WaitingFilter> filters_;
  size_t filters_on_last_block_ = 0;
  // Two blocks. Filters work on a copy, because later matches need the unfiltered bytes.
  std::unique_ptr<uint8_t[]> scratch_;
  Status write_failure_;
};

}  // namespace gunrar::legacy
