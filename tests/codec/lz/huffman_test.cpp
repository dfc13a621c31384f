#include "codec/lz/huffman.hpp"

#include <gtest/gtest.h>

#include <array>
#include <optional>

#include "codec/lz/bit_reader.hpp"
#include "codec/rar29/symbol_step.hpp"

namespace gunrar::lz {
namespace {

using SmallCode = HuffmanTable<16, 4>;
using CodeLengths = std::array<uint8_t, 16>;

SmallCode make_code(const CodeLengths& lengths) {
  SmallCode code{};
  code.build(lengths.data());
  return code;
}

// The symbol whose code is exactly these `bit_count` bits; nothing if they start no code.
std::optional<uint32_t> symbol_of(const SmallCode& code, uint32_t bits, uint32_t bit_count) {
  const uint32_t pattern = bits << (16 - bit_count);
  const std::array<uint8_t, 16> bytes{static_cast<uint8_t>(pattern >> 8),
                                      static_cast<uint8_t>(pattern)};
  BitReader reader(bytes.data(), 0);
  rar29::CodeCheck check;
  const uint32_t symbol = code.decode(reader, check);
  EXPECT_EQ(reader.bit_offset(), check.failed ? kMaxCodeBits : bit_count);
  return check.failed ? std::nullopt : std::optional(symbol);
}

TEST(HuffmanTable, DecodesCodesOfEveryLength) {
  const SmallCode code = make_code({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15});
  for (uint32_t symbol = 0; symbol < 15; ++symbol) {
    const uint32_t ones_then_zero = (2U << symbol) - 2;
    EXPECT_EQ(symbol_of(code, ones_then_zero, symbol + 1), symbol);
  }
}

TEST(HuffmanTable, OrdersByLengthAndThenBySymbol) {
  const SmallCode code = make_code({3, 0, 1, 3, 2});
  EXPECT_EQ(symbol_of(code, 0b0, 1), 2U);
  EXPECT_EQ(symbol_of(code, 0b10, 2), 4U);
  EXPECT_EQ(symbol_of(code, 0b110, 3), 0U);
  EXPECT_EQ(symbol_of(code, 0b111, 3), 3U);
}

TEST(HuffmanTable, UnassignedBitsAreAFault) {
  EXPECT_EQ(symbol_of(make_code({}), 0, 1), std::nullopt);
  const SmallCode code = make_code({1, 6});
  EXPECT_EQ(symbol_of(code, 0b100000, 6), 1U);
  EXPECT_EQ(symbol_of(code, 0b100001, 6), std::nullopt);
}

TEST(HuffmanTable, SymbolsBeyondTheCodeSpaceAreLost) {
  SmallCode code{};
  EXPECT_FALSE(code.build(CodeLengths{1, 1, 1, 2, 9}.data()));
  EXPECT_EQ(symbol_of(code, 0, 1), 0U);
  EXPECT_EQ(symbol_of(code, 1, 1), 1U);
}

TEST(HuffmanTable, RebuildingForgetsTheOldCode) {
  SmallCode code = make_code({1, 1});
  EXPECT_TRUE(code.build(CodeLengths{0, 0, 1}.data()));
  EXPECT_EQ(symbol_of(code, 0, 1), 2U);
  EXPECT_EQ(symbol_of(code, 1, 1), std::nullopt);
}

}  // namespace
}  // namespace gunrar::lz
