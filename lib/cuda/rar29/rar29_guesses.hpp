// What a wave's list of RAR 2.9 blocks takes for granted, until the count confirms it.
#pragma once

#include <optional>
#include <vector>

#include "cuda/feed.hpp"

namespace gunrar::gpu {

// The last block of a wave is expected to stop this near the end of its input: at a symbol, a
// record or a header that is cut off.
inline constexpr uint32_t kNearEndBytes = 1200;

struct Rar29Guesses {
  // A block that is taken to end where the next header was found, or with its member.
  struct Block {
    uint32_t index;
    // If the stream's next member is in the wave: what it was taken to start with.
    std::optional<rar29::Next> next_member_starts_with;
  };
  // How things stood before a part was split, for when the wave has to be cut.
  struct PartStart {
    Cursor cursor;
    bool ends_stream;  // if it ends its member
  };

  void clear() {
    blocks.clear();
    starts.clear();
    table_set_count = 0;
  }

  std::vector<Block> blocks;
  std::vector<PartStart> starts;  // of every part, of whatever codec
  uint32_t table_set_count = 0;
  // Whether the last part stops short of its member's end, before a header that was found.
  bool ends_at_header = false;
  // The state after the last part, unless that depends on a guess.
  std::optional<rar29::State> known_end;
};

}  // namespace gunrar::gpu
