// The six standard filters of RAR 2.9, as native code.
#pragma once

#include <cstdint>

#include "base/bytes.hpp"

namespace gunrar::legacy {

// The memory of the virtual machine that the filters were written for.
inline constexpr uint32_t kMaxFilterBytes = 256 * kKiB;

enum class FilterKind : uint8_t { kE8, kE8E9, kItanium, kDelta, kRgb, kAudio };

struct Filter {
  FilterKind kind = FilterKind::kE8;
  // Delta and audio: the number of channels. RGB: the bytes in a row, plus 3.
  uint32_t stride = 0;
  // RGB: where the first whole pixel starts.
  uint32_t first_pixel = 0;
};

// Undoes `filter` on `block`, which starts `member_offset` bytes into its member. The result is in
// `block` or in `spare`, which is as large. Parameters that the filter's program could not have
// served leave the block as it is, and the verdict to the member's checksum.
MutableBytes undo_filter(const Filter& filter, uint32_t member_offset, MutableBytes block,
                         MutableBytes spare);

}  // namespace gunrar::legacy
