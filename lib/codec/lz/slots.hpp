// Lengths and distances are written as a slot, which stands for a base value, and extra bits.
#pragma once

#include <array>
#include <cstdint>

#include "codec/lz/limits.hpp"

namespace gunrar::lz {

struct Slot {
  uint32_t base, extra_bits;
};

// kRule(index), for an index below kCount. A CPU looks it up, since it is short of registers for
// the arithmetic. On a GPU the threads' different lookups would be served one after another.
template <Slot (*kRule)(uint32_t), uint32_t kCount>
GUNRAR_HD Slot slot_at(uint32_t index) {
#ifdef __CUDA_ARCH__
  return kRule(index);
#else
  static constexpr auto kTable = [] {
    std::array<Slot, kCount> table{};
    for (uint32_t each = 0; each < kCount; ++each) {
      table[each] = kRule(each);
    }
    return table;
  }();
  return kTable[index];
#endif
}

}  // namespace gunrar::lz
