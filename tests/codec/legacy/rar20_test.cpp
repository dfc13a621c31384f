#include <gtest/gtest.h>

#include <utility>

#include "codec/legacy/members.hpp"
#include "codec/legacy/stream_writers.hpp"

namespace gunrar::test {
namespace {

constexpr uint32_t kEndOfAudioBlock = 256;
constexpr uint32_t kEndOfLzBlock = 269;

class Rar20 : public testing::Test {
 protected:
  // Both empty the writer.
  Unpacked unpack_written(uint64_t size, bool solid = false) {
    return unpack(*decoder, make_member(std::exchange(writer, {}).bytes(), size, solid));
  }

  void expect_content(const ByteVector& content, bool solid = false) {
    const Unpacked result = unpack_written(content.size(), solid);
    EXPECT_TRUE(result.status.ok()) << result.status.message();
    EXPECT_EQ(result.bytes, content);
  }

  Rar20Writer writer;
  std::unique_ptr<legacy::Decoder> decoder = legacy::make_rar20_decoder();
};

TEST_F(Rar20, RemembersADistanceEachTimeItIsUsed) {
  writer.lz_header();
  writer.literals("abcd");
  writer.near_match(4, 3);
  writer.near_match(1, 3);
  writer.literals("x").symbol(256);
  writer.literals("yz").symbol(259).put(0, kLengthBits);  // the third newest
  expect_content(bytes_of("abcdabccccxxxxyzxx"));
}

TEST_F(Rar20, SwitchesBetweenLzAndAudioOverOneWindow) {
  writer.lz_header();
  writer.literals("a").symbol(kEndOfLzBlock);
  writer.audio_header(2);
  writer.literals(ByteVector{255, 246, 255, 246}).symbol(kEndOfAudioBlock);
  writer.lz_header();
  writer.near_match(4, 3);
  expect_content({'a', 1, 10, 2, 20, 1, 10, 2});
}

TEST_F(Rar20, FewerChannelsStartAgainFromTheFirst) {
  writer.audio_header(3);
  writer.literals(ByteVector{255, 246}).symbol(kEndOfAudioBlock);
  writer.audio_header(2);
  writer.literals(ByteVector{255, 246});
  expect_content({1, 10, 2, 20});
}

TEST_F(Rar20, CodeLengthsAreChangesToThoseBefore) {
  writer.lz_header();
  writer.literals("one").symbol(kEndOfLzBlock);
  writer.unchanged_lz_header();
  writer.literals("two");
  expect_content(bytes_of("onetwo"));
}

TEST_F(Rar20, TablesAtTheEndOfAMemberServeTheNext) {
  writer.lz_header();
  writer.literals("a").symbol(kEndOfLzBlock);
  writer.audio_header(1);
  expect_content({'a'});
  writer.literals(ByteVector{255, 255}).symbol(kEndOfAudioBlock);
  writer.lz_header();
  expect_content({1, 2}, true);
  writer.near_match(3, 3);
  expect_content({'a', 1, 2}, true);
}

TEST_F(Rar20, AnEmptyFirstMemberMayBringTheTables) {
  writer.lz_header();
  expect_content({});
  writer.literals("late");
  expect_content(bytes_of("late"), true);
}

TEST_F(Rar20, AnEmptyFirstMemberMayEndItsBlock) {
  writer.lz_header();
  writer.symbol(kEndOfLzBlock);
  writer.audio_header(1);
  expect_content({});
  writer.literals(ByteVector{255, 255});
  expect_content({1, 2}, true);
}

TEST_F(Rar20, AMatchPastTheEndOfAMemberStaysInTheWindow) {
  writer.lz_header();
  writer.literals("abc");
  writer.near_match(3, 4);
  expect_content(bytes_of("abcab"));
  writer.near_match(2, 3);
  expect_content(bytes_of("cac"), true);
}

TEST_F(Rar20, AFloodOfEmptyMatchesYieldsNothing) {
  writer.lz_header();
  for (int count = 0; count < 10000; ++count) {
    writer.symbol(256);  // repeats the last match, of which there is none
  }
  writer.literals("end");
  expect_content(bytes_of("end"));
}

TEST_F(Rar20, UnassignedCodesAreCorrupt) {
  writer.lz_header();
  writer.symbol(298);
  EXPECT_EQ(unpack_written(1).status.code(), GUNRAR_CORRUPT);
  writer.lz_header();
  writer.symbol(270).put(48, kDistanceBits);
  EXPECT_EQ(unpack_written(1).status.code(), GUNRAR_CORRUPT);
  writer.audio_header(1);
  writer.symbol(257);
  EXPECT_EQ(unpack_written(1).status.code(), GUNRAR_CORRUPT);
}

TEST_F(Rar20, ARunOfThePreviousLengthCannotComeFirst) {
  // Only level symbol 16 has a code.
  writer.put(0, 2).put(0, 16 * 4).put(0x100, 3 * 4).put_bytes(ByteVector(200));
  EXPECT_EQ(unpack_written(1).status.message(), "a table of code lengths is malformed");
}

}  // namespace
}  // namespace gunrar::test
