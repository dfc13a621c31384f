// The history that matches copy from.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>

#include "base/bytes.hpp"

namespace gunrar::legacy {

// No token of any of the formats yields more.
inline constexpr uint32_t kMaxMatchLength = 287;
// A distance beyond every window: what the recent distances hold before the first match.
inline constexpr uint32_t kNowhere = 1U << 23;

// Appends to a Window without checks, from registers. Tokens may start while has_room().
class WindowCursor {
 public:
  [[nodiscard]] bool has_room() const { return at_ < stop_; }

  void put(uint8_t byte) { bytes_[at_++] = byte; }

  // A match that starts before the stream, or beyond the window's reach, yields zeros as it does in
  // UnRAR. So the window is never cleared, and yet its stale bytes cannot be seen.
  [[gnu::always_inline]] void copy(size_t distance, size_t length) {
    const auto back = static_cast<ptrdiff_t>(at_ - distance);
    const ptrdiff_t from = back + (static_cast<ptrdiff_t>(wrapped_at_) & (back >> 63));
    const bool crosses_wrap = static_cast<size_t>(~back) < length;
    if (distance - kChunk > reach_ - kChunk || from < 0 || crosses_wrap) [[unlikely]] {
      copy_carefully(bytes_, at_, wrapped_at_, reach_, distance, length);
    } else {
      const uint8_t* source = bytes_ + from;
      uint8_t* target = bytes_ + at_;
      size_t done = 0;
      do {
        std::memcpy(target + done, source + done, kChunk);
        std::memcpy(target + done + kChunk, source + done + kChunk, kChunk);
        done += 2 * kChunk;
      } while (done < length);
    }
    at_ += length;
  }

 private:
  friend class Window;
  static constexpr size_t kChunk = 16;

  WindowCursor(uint8_t* bytes, size_t at, size_t stop, size_t wrapped_at, size_t reach)
      : bytes_(bytes), at_(at), stop_(stop), wrapped_at_(wrapped_at), reach_(reach) {}

  // Static, so that the cursor's address never escapes.
  static void copy_carefully(uint8_t* bytes, size_t at, size_t wrapped_at, size_t reach,
                             size_t distance, size_t length);

  uint8_t* bytes_;
  size_t at_;
  size_t stop_;
  size_t wrapped_at_;
  size_t reach_;
};

// A ring that wraps only between tokens, so that no token's output is split. Positions count bytes
// from the start of the stream.
class Window {
 public:
  // `reach` is the longest distance.
  explicit Window(size_t reach);

  void reset();
  [[nodiscard]] uint64_t position() const { return ring_start_ + at_; }
  [[nodiscard]] size_t reach() const { return reach_; }

  // The cursor has room up to `stop`, which is beyond position(), or to where the ring wraps. What
  // it appends counts only once it is closed.
  WindowCursor open_cursor(uint64_t stop);
  void close_cursor(const WindowCursor& cursor) { at_ = cursor.at_; }

  // The bytes from `begin`, which is within reach, to `end`. Either piece may be empty.
  [[nodiscard]] std::array<Bytes, 2> pieces(uint64_t begin, uint64_t end) const;

 private:
  // How far one token may write beyond its start. The ring is longer than the reach by as much, so
  // the excess of a wide copy falls on bytes that are out of reach.
  static constexpr size_t kTokenSpan = kMaxMatchLength + 2 * WindowCursor::kChunk;

  size_t reach_;
  std::unique_ptr<uint8_t[]> bytes_;
  size_t at_ = 0;
  size_t wrapped_at_ = 0;  // 0 until the ring has wrapped
  uint64_t ring_start_ = 0;
};

}  // namespace gunrar::legacy
