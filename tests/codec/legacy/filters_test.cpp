// The edges of the filters. The fixtures compare their ordinary work with RAR and UnRAR.
#include "codec/legacy/filters.hpp"

#include <gtest/gtest.h>

#include "support/files.hpp"

namespace gunrar::legacy {
namespace {

using test::ByteVector;

ByteVector undo(const Filter& filter, ByteVector block, uint32_t member_offset = 0,
                uint8_t stale_byte = 0xA5) {
  ByteVector spare(block.size(), stale_byte);
  const Bytes result = undo_filter(filter, member_offset, block, spare);
  return {result.begin(), result.end()};
}

uint32_t undo_call(uint32_t target, uint32_t member_offset) {
  ByteVector call = {0xE8, 0, 0, 0, 0};
  store_le(&call[1], target);
  return load_le<uint32_t>(&undo({FilterKind::kE8}, call, member_offset)[1]);
}

TEST(LegacyFilters, E8ConvertsOnlyTargetsNearTheImage) {
  EXPECT_EQ(undo_call(0x150, 0xFF), 0x50U);
  EXPECT_EQ(undo_call(0xFFFFFF, 0xFF), 0xFFFEFFU);
  EXPECT_EQ(undo_call(0x1000000, 0xFF), 0x1000000U);
  EXPECT_EQ(undo_call(0xFFFFFF00, 0xFF), 0xFFFF00U);
  EXPECT_EQ(undo_call(0xFFFFFEFF, 0xFF), 0xFFFFFEFFU);
  EXPECT_EQ(undo_call(0, 0x1FFFFFF), 0xFE000000U);
}

TEST(LegacyFilters, X86FindsABranchAtAnyOffsetUnlessItIsCutOff) {
  for (size_t at = 0; at < 30; ++at) {
    ByteVector code(30);
    code[at] = 0xE9;
    EXPECT_EQ(undo({FilterKind::kE8}, code), code);
    ByteVector expected = code;
    if (at + 5 <= code.size()) {
      store_le(&expected[at + 1], static_cast<uint32_t>(-(at + 1)));
    }
    EXPECT_EQ(undo({FilterKind::kE8E9}, code), expected) << at;
  }
}

TEST(LegacyFilters, ItaniumLeavesTheLastBundleAlone) {
  // Template 0x10, with a call to bundle 9 in its last slot.
  const ByteVector bundle = {0x10, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x90, 0, 0, 0x50};
  ByteVector code = bundle;
  code.resize(21);
  EXPECT_EQ(undo({FilterKind::kItanium}, code, 2 * 16), code);
  code.resize(22);
  ByteVector expected = code;
  expected[12] = 0x70;
  EXPECT_EQ(undo({FilterKind::kItanium}, code, 2 * 16), expected);
}

TEST(LegacyFilters, DeltaInterleavesChannelsOfUnequalLength) {
  EXPECT_EQ(undo({FilterKind::kDelta, 2}, {255, 255, 255, 246, 246}),
            (ByteVector{1, 10, 2, 20, 3}));
  EXPECT_EQ(undo({FilterKind::kDelta, 1024}, {255, 254}), (ByteVector{1, 2}));
}

TEST(LegacyFilters, UnusableParametersChangeNothing) {
  const ByteVector block(12, 7);
  const Filter filters[] = {
      {FilterKind::kDelta, 0},   {FilterKind::kDelta, 1025}, {FilterKind::kAudio, 0},
      {FilterKind::kAudio, 129}, {FilterKind::kRgb, 2},      {FilterKind::kRgb, 16},
      {FilterKind::kRgb, 6, 3},
  };
  for (const Filter& filter : filters) {
    EXPECT_EQ(undo(filter, block), block) << filter.stride;
  }
  const ByteVector too_long(kMaxFilterBytes / 2 + 1, 7);
  EXPECT_TRUE(undo({FilterKind::kDelta, 1}, too_long) == too_long);
}

TEST(LegacyFilters, RgbShowsNothingOfTheSpareBuffer) {
  const ByteVector block = test::bytes_of("rows that are no whole number of pixels");
  for (uint32_t stride = 3; stride < 12; ++stride) {
    EXPECT_EQ(undo({FilterKind::kRgb, stride}, block, 0, 0x00),
              undo({FilterKind::kRgb, stride}, block, 0, 0xA5));
  }
}

}  // namespace
}  // namespace gunrar::legacy
