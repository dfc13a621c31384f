#include "codec/rar29/block_header.hpp"

namespace gunrar::rar29 {

void BlockHeader::apply(Lengths& lengths) const {
  if (!is_relative) {
    lengths = changes;
    return;
  }
  // This loop vectorises, because the repeats are left to the next. They are zero meanwhile.
  const Lengths own_changes = changes;
  Lengths repeat_masks;
  for (size_t symbol = 0; symbol < lengths.size(); ++symbol) {
    const uint8_t changed = (lengths[symbol] + own_changes[symbol]) % 16;
    lengths[symbol] = own_changes[symbol] < kToZero ? changed : 0;
    repeat_masks[symbol] = own_changes[symbol] == kAsPrevious ? 0xff : 0;
  }
  // A branch on each repeat would be mispredicted often enough to take twice as long.
  uint8_t previous = 0;
  for (size_t symbol = 0; symbol < lengths.size(); ++symbol) {
    previous = (previous & repeat_masks[symbol]) | lengths[symbol];
    lengths[symbol] = previous;
  }
}

}  // namespace gunrar::rar29
