// A finder that found nothing would cost only time, and so pass every test of the backends.
#include "codec/rar29/block_finder.hpp"

#include <gtest/gtest.h>

#include "codec/rar29/parser.hpp"
#include "codec/rar29/small_member.hpp"
#include "streams/libarchive.hpp"
#include "streams/rar29.hpp"

namespace gunrar::rar29 {
namespace {

using test::ByteVector;

test::PackedStream load_stream(const std::string& name) {
  return test::rar29::parse_streams(test::read_file("testdata/legacy/" + name + ".members"))[0];
}

ByteVector padded(ByteVector bytes) {
  bytes.resize(bytes.size() + lz::kInputPadding);
  return bytes;
}

std::vector<uint32_t> true_headers(const ByteVector& packed) {
  const ByteVector bytes = padded(packed);
  Input input{bytes.data(), 0, static_cast<uint32_t>(packed.size() * 8), true};
  Parser parser;
  parser.start({});
  auto recent = lz::RecentMatches<uint64_t>::inherited();
  NoSink sink;
  std::vector<uint32_t> offsets;
  for (Parsed parsed = Parsed::kBlockEnd; parsed != Parsed::kMemberEnd;) {
    const uint32_t offset = input.bit_offset / 8;
    parsed = parser.step(input, recent, sink);
    if (parsed == Parsed::kHeader) {
      offsets.push_back(offset);
    }
  }
  return offsets;
}

std::vector<uint32_t> guessed_headers(const ByteVector& packed, size_t slice_bytes) {
  const ByteVector bytes = padded(packed);
  std::vector<BlockHeader> found;
  for (size_t begin = 0; begin < packed.size(); begin += slice_bytes) {
    find_headers(Bytes(bytes).first(packed.size()), begin,
                 std::min(begin + slice_bytes, packed.size()), found);
  }
  Lengths lengths{};
  std::vector<uint32_t> offsets;
  for (const BlockHeader& header : found) {
    if (Lengths after; apply_if_likely(header, lengths, after)) {
      lengths = after;
      offsets.push_back(header.offset);
    }
  }
  return offsets;
}

TEST(BlockFinder, FindsExactlyTheHeadersThatRarWrote) {
  for (const char* name : {"lz", "lz-far", "filter-e8", "filter-delta", "filter-rgb"}) {
    const ByteVector packed = load_stream(name).members[0].packed;
    EXPECT_EQ(guessed_headers(packed, packed.size()), true_headers(packed)) << name;
  }
}

TEST(BlockFinder, FindsEveryTypicalHeaderHoweverTheInputIsSliced) {
  std::mt19937 random(1);
  const ByteVector packed =
      test::rar29::random_stream(random,
                                 {.members = 1, .member_symbols = 100'000, .block_symbols = 1500})
          .members[0]
          .packed;
  const std::vector<uint32_t> expected = true_headers(packed);
  ASSERT_GT(expected.size(), 20U);
  for (const size_t slice_bytes : {1, 63, 2048, 2049, 1 << 20}) {
    EXPECT_EQ(guessed_headers(packed, slice_bytes), expected) << slice_bytes;
  }
}

TEST(BlockFinder, KeepsFewOfAFlood) {
  std::mt19937 random(2);
  const ByteVector packed =
      test::rar29::random_stream(random, {.members = 1, .member_symbols = 3000, .block_symbols = 1})
          .members[0]
          .packed;
  ASSERT_GT(true_headers(packed).size(), packed.size() / 100);
  EXPECT_LT(guessed_headers(packed, packed.size()).size(), packed.size() / 300);
}

TEST(SmallMember, AgreesWithThePlainDecoder) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    test::PackedStream stream = test::rar29::random_stream(random, {.members = 1});
    const ByteVector content = test::rar29::seal(stream)[0];
    const ByteVector& packed = stream.members[0].packed;
    EXPECT_TRUE(*decode_small_member(packed, content.size()) == content) << seed;
    EXPECT_EQ(decode_small_member(packed, content.size() + 1).status().code(), GUNRAR_CORRUPT);
  }
}

// These are the ones that libarchive 3.6 can read.
TEST(PlainDecoder, AgreesWithLibarchiveOnWhatRarWrote) {
  for (const char* name : {"lz", "filter-delta", "filter-audio", "filter-rgb"}) {
    const test::PackedStream stream = load_stream(name);
    const std::string archive = test::rar29::archive_of({stream});
    const auto expected = test::contents_by_libarchive(test::bytes_of(archive));
    ASSERT_TRUE(expected) << name;
    EXPECT_TRUE(test::rar29::decode_plainly(stream)[0].bytes == expected->at(0)) << name;
  }
}

}  // namespace
}  // namespace gunrar::rar29
