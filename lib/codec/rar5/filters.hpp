// The four filters, which undo transforms that made the data easier to compress.
#pragma once

#include <cstdint>

#include "codec/rar5/filter_queue.hpp"

namespace gunrar::rar5 {

// The x86 filters made the operands of CALL (E8) and JMP (E9) absolute, modulo 2^24.
// `position` is the operand's offset in the member.
GUNRAR_HD uint32_t restore_x86_operand(uint32_t operand, uint32_t position) {
  constexpr uint32_t kSpan = 1U << 24;
  position %= kSpan;
  if (operand < kSpan) {
    return operand - position;
  }
  // Negative, and no further below zero than the position.
  return 0U - operand <= position ? operand + kSpan : operand;
}

// The ARM filter did the same for BL, whose low 24 bits count words.
inline constexpr uint32_t kArmBranchOpcode = 0xeb;

GUNRAR_HD uint32_t restore_arm_word(uint32_t word, uint32_t position) {
  return word >> 24 == kArmBranchOpcode
             ? kArmBranchOpcode << 24 | ((word - position / 4) & 0xffffff)
             : word;
}

// Writes filter.length bytes to `to`, which must not overlap `from`.
void apply_filter(const Filter& filter, const uint8_t* from, uint8_t* to);

}  // namespace gunrar::rar5
