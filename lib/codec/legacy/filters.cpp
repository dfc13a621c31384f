#include "codec/legacy/filters.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "codec/legacy/audio_predictor.hpp"

namespace gunrar::legacy {
namespace {

constexpr uint32_t kMaxDeltaChannels = 1024;
constexpr uint32_t kMaxAudioChannels = 128;

// The first byte in [at, end) that is 0xE8 in the bits of `opcode_mask`, or else at least `end`.
size_t find_branch(const uint8_t* code, size_t at, size_t end, uint8_t opcode_mask) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  for (; at + 8 <= end; at += 8) {
    const uint64_t difference =
        (load_le<uint64_t>(code + at) & opcode_mask * kEachByte) ^ 0xE8 * kEachByte;
    // The lowest mark is on the first zero byte; those above it may be false.
    const uint64_t marks = (difference - kEachByte) & ~difference & 0x80 * kEachByte;
    if (marks != 0) {
      return at + std::countr_zero(marks) / 8;
    }
  }
  while (at < end && (code[at] & opcode_mask) != 0xE8) {
    ++at;
  }
  return at;
}

// The packer made the targets of calls absolute within an imagined file of 16 MiB. Unlike in RAR5,
// the position does not wrap at that size.
void undo_x86(MutableBytes code, uint32_t member_offset, uint8_t opcode_mask) {
  constexpr uint32_t kImageBytes = 16 * kMiB;
  const size_t end = std::max<size_t>(code.size(), 4) - 4;
  for (size_t at = 0; (at = find_branch(code.data(), at, end, opcode_mask)) < end; at += 5) {
    const auto position = static_cast<uint32_t>(member_offset + at + 1);
    const auto target = load_le<uint32_t>(&code[at + 1]);
    if (target < kImageBytes) {
      store_le(&code[at + 1], target - position);
    } else if (static_cast<int32_t>(target) < 0 && static_cast<int32_t>(target + position) >= 0) {
      store_le(&code[at + 1], target + kImageBytes);
    }
  }
}

// A bundle of 16 bytes is a template of 5 bits and three instructions of 41. A call has opcode 5 in
// its top four bits and a target of 20 bits, counted in bundles, from bit 13.
void undo_itanium(MutableBytes code, uint32_t member_offset) {
  // By half the template's number, the slots that hold branch instructions.
  static constexpr std::array<uint8_t, 16> kBranchSlots = {0, 0, 0, 0, 0, 0, 0, 0,
                                                           4, 6, 0, 7, 4, 0, 4, 0};
  constexpr uint32_t kTargetMask = 0xFFFFF;
  // The filter's program stops this far from the end.
  constexpr size_t kTailBytes = 21;
  for (size_t at = 0; at + kTailBytes < code.size(); at += 16) {
    const unsigned slots = kBranchSlots[(code[at] & 0x1F) / 2];
    const auto bundle = static_cast<uint32_t>(member_offset / 16 + at / 16);
    for (unsigned slot = 0; slot < 3; ++slot) {
      const unsigned target_bit = 5 + 41 * slot + 13;
      const unsigned shift = target_bit % 8;
      uint8_t* field = &code[at + target_bit / 8];
      const auto word = load_le<uint32_t>(field);
      if ((slots >> slot & 1) != 0 && (word >> (shift + 24) & 0xF) == 5) {
        const uint32_t target = ((word >> shift) - bundle) & kTargetMask;
        store_le(field, (word & ~(kTargetMask << shift)) | target << shift);
      }
    }
  }
}

// The input of this filter and of the next two holds one whole channel after another.
void undo_delta(const uint8_t* residuals, MutableBytes output, size_t channels) {
  for (size_t channel = 0; channel < std::min(channels, output.size()); ++channel) {
    uint8_t sample = 0;
    for (size_t at = channel; at < output.size(); at += channels) {
      sample -= *residuals++;
      output[at] = sample;
    }
  }
}

void undo_audio(const uint8_t* residuals, MutableBytes output, size_t channels) {
  for (size_t channel = 0; channel < std::min(channels, output.size()); ++channel) {
    AudioPredictor<3> predictor(1);
    for (size_t at = channel; at < output.size(); at += channels) {
      output[at] = predictor.decode(*residuals++);
    }
  }
}

int paeth_prediction(int left, int above, int above_left) {
  const int left_error = std::abs(above - above_left);
  const int above_error = std::abs(left - above_left);
  const int corner_error = std::abs(left + above - 2 * above_left);
  const int other = above_error <= corner_error ? above : above_left;
  return left_error <= std::min(above_error, corner_error) ? left : other;
}

void undo_rgb(const uint8_t* residuals, MutableBytes image, size_t row_bytes, size_t first_pixel) {
  // Rows that are not whole pixels make the prediction read channels that are still to come.
  std::fill(image.begin(), image.end(), 0);
  for (size_t channel = 0; channel < 3; ++channel) {
    uint8_t sample = 0;
    for (size_t at = channel; at < image.size(); at += 3) {
      if (at >= row_bytes + 3) {
        sample = paeth_prediction(sample, image[at - row_bytes], image[at - row_bytes - 3]);
      }
      sample -= *residuals++;
      image[at] = sample;
    }
  }
  // Red and blue were stored less green.
  for (size_t at = first_pixel; at + 2 < image.size(); at += 3) {
    image[at] += image[at + 1];
    image[at + 2] += image[at + 1];
  }
}

}  // namespace

MutableBytes undo_filter(const Filter& filter, uint32_t member_offset, MutableBytes block,
                         MutableBytes spare) {
  const bool fits_twice = block.size() <= kMaxFilterBytes / 2;
  const MutableBytes output = spare.first(block.size());
  switch (filter.kind) {
    case FilterKind::kE8:
      undo_x86(block, member_offset, 0xFF);
      break;
    case FilterKind::kE8E9:
      undo_x86(block, member_offset, 0xFE);
      break;
    case FilterKind::kItanium:
      undo_itanium(block, member_offset);
      break;
    case FilterKind::kDelta:
      if (fits_twice && filter.stride >= 1 && filter.stride <= kMaxDeltaChannels) {
        undo_delta(block.data(), output, filter.stride);
        return output;
      }
      break;
    case FilterKind::kAudio:
      if (fits_twice && filter.stride >= 1 && filter.stride <= kMaxAudioChannels) {
        undo_audio(block.data(), output, filter.stride);
        return output;
      }
      break;
    case FilterKind::kRgb:
      if (fits_twice && block.size() >= 3 && filter.stride >= 3 &&
          filter.stride - 3 <= block.size() && filter.first_pixel < 3) {
        undo_rgb(block.data(), output, filter.stride - 3, filter.first_pixel);
        return output;
      }
      break;
  }
  return block;
}

}  // namespace gunrar::legacy
