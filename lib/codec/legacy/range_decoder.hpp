// The carry-less range coder that RAR puts under PPMd.
#pragma once

#include <cstdint>

#include "codec/legacy/packed_input.hpp"

namespace gunrar::legacy::ppmd {

// A choice takes one divide(), any number of below(), and one select().
class RangeDecoder {
 public:
  explicit RangeDecoder(PackedInput& input) : input_(input) {}

  // The input must be at the start of a byte.
  void begin() {
    low_ = 0;
    range_ = UINT32_MAX;
    offset_ = input_.read_bits(32);
  }

  // Cuts the range into `total` equal parts. If it is too narrow for that, nothing is below().
  void divide(uint32_t total) { range_ /= total; }
  // Whether the coded point lies in the first `parts`, which is at most the total.
  [[nodiscard]] bool below(uint32_t parts) const { return offset_ < parts * range_; }

  // Narrows the range to the parts from `first` on that hold the coded point.
  void select(uint32_t first, uint32_t parts) {
    low_ += first * range_;
    offset_ -= first * range_;
    range_ *= parts;
    while (true) {
      if ((low_ ^ (low_ + range_)) >= kTopByte) {
        if (range_ >= kNarrowest) {
          return;
        }
        // Instead of a carry, the range gives up its part beyond the boundary.
        range_ = -low_ & (kNarrowest - 1);
      }
      offset_ = offset_ << 8 | input_.read_aligned_byte();
      low_ <<= 8;
      range_ <<= 8;
    }
  }

  [[nodiscard]] bool can_continue() const { return input_.can_continue(); }

 private:
  static constexpr uint32_t kTopByte = 1U << 24;
  static constexpr uint32_t kNarrowest = 1U << 15;

  PackedInput& input_;
  uint32_t low_ = 0;
  uint32_t range_ = 0;
  uint32_t offset_ = 0;  // of the coded point from low_
};

}  // namespace gunrar::legacy::ppmd
