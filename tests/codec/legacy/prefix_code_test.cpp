#include "codec/legacy/prefix_code.hpp"

#include <gtest/gtest.h>

#include <array>

namespace gunrar::legacy {
namespace {

using SmallCode = PrefixCode<16, 4>;

SmallCode make_code(const std::array<uint8_t, 16>& lengths,
                    const Alphabet<16>& alphabet = plain_alphabet<16>()) {
  SmallCode code;
  code.build(lengths.data(), alphabet);
  return code;
}

Decoded decode(const SmallCode& code, uint64_t bits, unsigned bit_count) {
  return code.decode(bits << (64 - bit_count));
}

TEST(PrefixCode, AddsExtraBitsToCodesOfEveryLength) {
  constexpr uint32_t kExtra = 0xBEEF;
  std::array<uint8_t, 16> lengths{};
  Alphabet<16> alphabet{};
  for (uint32_t symbol = 0; symbol < 15; ++symbol) {
    lengths[symbol] = symbol + 1;
    alphabet[symbol] = {symbol << 20, 16};
  }
  const SmallCode code = make_code(lengths, alphabet);
  for (uint32_t symbol = 0; symbol < 15; ++symbol) {
    const uint64_t ones_then_zero = (uint64_t{2} << symbol) - 2;
    const Decoded decoded = decode(code, ones_then_zero << 16 | kExtra, symbol + 17);
    EXPECT_EQ(decoded.value, (symbol << 20) + kExtra);
    EXPECT_EQ(decoded.bit_count, symbol + 17);
  }
}

TEST(PrefixCode, OrdersByLengthAndThenBySymbol) {
  const SmallCode code = make_code({3, 0, 1, 3, 2});
  EXPECT_EQ(decode(code, 0b0, 1).value, 2U);
  EXPECT_EQ(decode(code, 0b10, 2).value, 4U);
  EXPECT_EQ(decode(code, 0b110, 3).value, 0U);
  EXPECT_EQ(decode(code, 0b111, 3).value, 3U);
}

TEST(PrefixCode, UnassignedBitsAreNoSymbol) {
  EXPECT_EQ(decode(make_code({}), 0, 1).value, kNoSymbol);
  const SmallCode code = make_code({1, 6});
  EXPECT_EQ(decode(code, 0b100000, 6).value, 1U);
  EXPECT_EQ(decode(code, 0b100001, 6).value, kNoSymbol);
}

TEST(PrefixCode, SymbolsBeyondTheCodeSpaceAreLost) {
  const SmallCode code = make_code({1, 1, 1, 2, 9});
  EXPECT_EQ(code.decode(0).value, 0U);
  EXPECT_EQ(code.decode(UINT64_MAX).value, 1U);
}

TEST(PrefixCode, RebuildingForgetsTheOldCode) {
  SmallCode code = make_code({1, 1});
  code.build(std::array<uint8_t, 16>{0, 0, 1}.data(), plain_alphabet<16>());
  EXPECT_EQ(decode(code, 0, 1).value, 2U);
  EXPECT_EQ(decode(code, 1, 1).value, kNoSymbol);
}

}  // namespace
}  // namespace gunrar::legacy
