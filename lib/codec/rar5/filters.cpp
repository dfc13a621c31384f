#include "codec/rar5/filters.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/bytes.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace gunrar::rar5 {
namespace {

// The input holds one channel after another, each as differences.
void undo_delta(const Filter& filter, const uint8_t* from, uint8_t* to) {
  const size_t length = filter.length;
  const size_t channels = filter.channels;
  for (size_t channel = 0; channel < channels; ++channel) {
    uint8_t value = 0;
    for (size_t at = channel; at < length; at += channels) {
      value -= *from++;
      to[at] = value;
    }
  }
}

// Bit i is set if bytes[i] | ignored_bits is 0xe8 | ignored_bits.
uint64_t find_opcodes(const uint8_t* bytes, size_t count, uint8_t ignored_bits) {
  const auto wanted = static_cast<uint8_t>(0xe8 | ignored_bits);
  uint64_t found = 0;
  size_t at = 0;
#ifdef __SSE2__
  for (; at + 16 <= count; at += 16) {
    const __m128i group =
        _mm_or_si128(_mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + at)),
                     _mm_set1_epi8(static_cast<char>(ignored_bits)));
    const __m128i equal = _mm_cmpeq_epi8(group, _mm_set1_epi8(static_cast<char>(wanted)));
    found |= static_cast<uint64_t>(_mm_movemask_epi8(equal)) << at;
  }
#endif
  for (; at < count; ++at) {
    found |= uint64_t{(bytes[at] | ignored_bits) == wanted} << at;
  }
  return found;
}

void undo_x86(const Filter& filter, const uint8_t* from, uint8_t* to) {
  std::memcpy(to, from, filter.length);
  const size_t opcode_end = filter.length - std::min(filter.length, 4U);
  const uint8_t ignored_bits = filter.type == FilterType::kE8E9 ? 1 : 0;
  const auto start = static_cast<uint32_t>(filter.start);
  size_t operand_end = 0;
  for (size_t group = 0; group < opcode_end; group += 64) {
    uint64_t found =
        find_opcodes(from + group, std::min<size_t>(64, opcode_end - group), ignored_bits);
    for (; found != 0; found &= found - 1) {
      const size_t operand = group + std::countr_zero(found) + 1;
      if (operand > operand_end) {
        store_le(to + operand,
                 restore_x86_operand(load_le<uint32_t>(from + operand), start + operand));
        operand_end = operand + 4;
      }
    }
  }
}

void undo_arm(const Filter& filter, const uint8_t* from, uint8_t* to) {
  const auto start = static_cast<uint32_t>(filter.start);
  uint32_t at = 0;
  for (; at + 4 <= filter.length; at += 4) {
    store_le(to + at, restore_arm_word(load_le<uint32_t>(from + at), start + at));
  }
  std::memcpy(to + at, from + at, filter.length - at);
}

}  // namespace

void apply_filter(const Filter& filter, const uint8_t* from, uint8_t* to) {
  switch (filter.type) {
    case FilterType::kDelta:
      return undo_delta(filter, from, to);
    case FilterType::kE8:
    case FilterType::kE8E9:
      return undo_x86(filter, from, to);
    case FilterType::kArm:
      return undo_arm(filter, from, to);
  }
}

}  // namespace gunrar::rar5
