#include <gtest/gtest.h>
#include <sys/resource.h>

#include <numeric>
#include <utility>

#include "codec/legacy/member_output.hpp"
#include "codec/legacy/members.hpp"
#include "codec/legacy/stream_writers.hpp"

namespace gunrar::test {
namespace {

class Rar29 : public testing::Test {
 protected:
  Rar29() { writer.lz_header(); }

  // Each of these three empties the writer.
  Unpacked unpack_written(std::optional<uint64_t> size, bool solid = false) {
    return unpack(*decoder, make_member(std::exchange(writer, {}).bytes(), size, solid));
  }

  void expect_content(const ByteVector& content, bool solid = false) {
    const Unpacked result = unpack_written(content.size(), solid);
    EXPECT_TRUE(result.status.ok()) << result.status.message();
    EXPECT_EQ(result.bytes, content);
  }

  // Ends the member, and starts the writer on the next.
  Status finish() {
    writer.end_member();
    Status status = unpack_written(std::nullopt).status;
    writer.lz_header();
    return status;
  }

  // A delta filter of one channel, which turns bytes of 255 into 1, 2, 3 and so on.
  void define_delta(uint32_t offset, uint32_t length, uint32_t program_number = 0) {
    writer.filter({program_number, offset, length, 1, delta_program()});
  }
  void reuse_delta(uint32_t offset, std::optional<uint32_t> length = {}) {
    writer.filter({{}, offset, length, 1, {}});
  }

  Rar29Writer writer;
  std::unique_ptr<legacy::Decoder> decoder = legacy::make_rar29_decoder();
};

TEST_F(Rar29, ARecentDistanceMovesToTheFront) {
  writer.literals("abcd");
  writer.near_match(4, 3);
  writer.near_match(1, 3);
  writer.literals("wxyz").symbol(260).put(0, kLengthBits);
  writer.symbol(258);
  writer.symbol(260).put(1, kLengthBits);
  writer.end_member();
  expect_content(bytes_of("abcdabccccwxyzwxyzzzz"));
}

TEST_F(Rar29, LowBitsRepeatForSixteenMatches) {
  ByteVector expected(48);
  std::iota(expected.begin(), expected.end(), 1);
  writer.literals(expected);
  // Three bytes from 33 plus the low bits back.
  const auto match = [&](size_t distance) -> BitWriter& {
    for (int index = 0; index < 3; ++index) {
      expected.push_back(expected[expected.size() - distance]);
    }
    return writer.symbol(271).put(10, kDistanceBits);
  };
  match(38).put(5, kLowBitsBits);
  match(38).put(16, kLowBitsBits);
  for (int index = 0; index < 15; ++index) {
    match(38);
  }
  match(35).put(2, kLowBitsBits);
  // A block header clears them.
  writer.end_block();
  writer.lz_header();
  match(33).put(16, kLowBitsBits);
  writer.end_member();
  expect_content(expected);
}

TEST_F(Rar29, ASolidMemberMayKeepTheCodesOrBringItsOwn) {
  writer.literals("abc");
  writer.end_member(false);
  expect_content(bytes_of("abc"));
  writer.near_match(3, 4);
  writer.end_member(true);
  expect_content(bytes_of("abca"), true);
  writer.lz_header();
  writer.symbol(258);
  writer.end_member();
  expect_content(bytes_of("bcab"), true);
}

TEST_F(Rar29, MatchesBeforeTheStreamShowNothingOfEarlierMembers) {
  writer.literals("secret");
  writer.near_match(4, 4);
  writer.end_member();
  expect_content(bytes_of("secretcret"));
  writer.lz_header();
  writer.symbol(258).symbol(259).put(0, kLengthBits);
  writer.near_match(4, 3);
  writer.end_member();
  expect_content(ByteVector(5));
}

TEST_F(Rar29, AnEarlyEndMarkerIsCorrupt) {
  writer.literals("abc");
  writer.end_member();
  const Unpacked result = unpack_written(uint64_t{1} << 60);
  EXPECT_EQ(result.status.code(), GUNRAR_CORRUPT);
  EXPECT_EQ(result.bytes, bytes_of("abc"));
}

TEST_F(Rar29, AMissingEndMarkerMattersOnlyToWhatNeedsIt) {
  writer.literals("abcdef");
  const Rar29Writer unfinished = writer;
  EXPECT_EQ(unpack_written(std::nullopt).status.code(), GUNRAR_CORRUPT);
  for (const char* content : {"abcdef", "abc"}) {
    writer = unfinished;
    expect_content(bytes_of(content));
    writer.literals("g");
    EXPECT_EQ(unpack_written(1, true).status.code(), GUNRAR_CORRUPT);
  }
}

TEST_F(Rar29, UnassignedCodesAreCorrupt) {
  const std::string_view message = "the packed data holds an unassigned code";
  writer.symbol(299);
  EXPECT_EQ(finish().message(), message);
  writer.symbol(271).put(60, kDistanceBits);
  EXPECT_EQ(finish().message(), message);
  writer.symbol(271).put(10, kDistanceBits).put(17, kLowBitsBits);
  EXPECT_EQ(finish().message(), message);
  writer.symbol(259).put(28, kLengthBits);
  EXPECT_EQ(finish().message(), message);
}

TEST_F(Rar29, ALevelCodeWithoutSymbolsIsCorrupt) {
  EXPECT_EQ(unpack(*decoder, make_member(ByteVector(50), 1)).status.message(),
            "a table of code lengths is malformed");
}

TEST_F(Rar29, MatchesCopyTheBytesAsTheyWereBeforeFiltering) {
  define_delta(1, 3);
  writer.literals(ByteVector{9, 255, 255, 255});
  writer.near_match(3, 3);
  writer.end_member();
  expect_content({9, 1, 2, 3, 255, 255, 255});
}

TEST_F(Rar29, FiltersOnOneBlockRunInTurn) {
  define_delta(0, 3);
  reuse_delta(0);
  writer.literals(ByteVector{1, 1, 1});
  writer.end_member();
  expect_content({1, 3, 6});
}

TEST_F(Rar29, ProgramsLastThroughASolidStreamAndOffsetsThroughAMember) {
  const ByteVector call = {0xE8, 9, 0, 0, 0};
  const ByteVector undone = {0xE8, 8, 0, 0, 0};
  writer.filter({0, 0, 5, {}, e8_program()});
  writer.literals(call);
  writer.end_member();
  expect_content(undone);

  writer.lz_header();
  writer.filter({});
  writer.literals(call);
  writer.end_member();
  const Rar29Writer follower = writer;
  expect_content(undone, true);
  writer = follower;
  EXPECT_EQ(unpack_written(5).status.code(), GUNRAR_CORRUPT);
}

TEST_F(Rar29, FilteredBlocksMayStraddleFlushesAndLaps) {
  constexpr uint32_t kBlockBytes = 100000;
  constexpr uint32_t kBlocks = 45;
  define_delta(1, kBlockBytes);
  for (uint32_t block = 1; block < kBlocks; ++block) {
    reuse_delta(1 + block * kBlockBytes);
  }
  writer.symbol(255);
  writer.near_match(1, 10);
  for (uint32_t done = 10; done < kBlocks * kBlockBytes; done += 10) {
    writer.symbol(258);
  }
  writer.end_member();
  ByteVector expected(1 + kBlocks * kBlockBytes, 255);
  for (size_t at = 1; at < expected.size(); ++at) {
    expected[at] = (at - 1) % kBlockBytes + 1;
  }
  const Unpacked result = unpack_written(expected.size());
  EXPECT_TRUE(result.status.ok());
  EXPECT_TRUE(result.bytes == expected);
}

TEST_F(Rar29, AForeignProgramIsRefusedByName) {
  writer.filter({0, 0, 4, {}, {1, 2, 3}});
  const Status status = finish();
  EXPECT_EQ(status.code(), GUNRAR_UNSUPPORTED);
  EXPECT_EQ(status.message(),
            "the filter program of 3 bytes with CRC32 55BC801D is not a standard one");
}

TEST_F(Rar29, MalformedFilterRecordsAreCorrupt) {
  const FilterRecord records[] = {
      {0, 0, 4, 1, {1, 2, 4}},  // the program's check byte is wrong
      {0, 0, 4, 1, {}},         // a new program without code
      {2, 0, 4, 1, delta_program()},
      {0, 0, legacy::kMaxFilterBytes + 1, 1, delta_program()},
  };
  for (const FilterRecord& record : records) {
    writer.filter(record);
    EXPECT_EQ(finish().message(), "a filter record is malformed");
  }
}

TEST_F(Rar29, OverlappingFiltersAreCorrupt) {
  for (const auto& [offset, length] : {std::pair{0, 2}, {4, 3}, {7, 4}}) {
    define_delta(4, 4);
    reuse_delta(offset, length);
    writer.literals(ByteVector(20));
    EXPECT_EQ(finish().code(), GUNRAR_CORRUPT) << offset;
  }
}

TEST_F(Rar29, AnIncompleteFilteredBlockIsNeverWritten) {
  define_delta(2, 4);
  writer.literals("abcde");
  writer.end_member();
  const Unpacked result = unpack_written(5);
  EXPECT_EQ(result.status.code(), GUNRAR_CORRUPT);
  EXPECT_EQ(result.bytes, bytes_of("ab"));
}

TEST_F(Rar29, FiltersOnOneBlockAreLimited) {
  for (const size_t excess : {0, 1}) {
    define_delta(0, 1);
    for (size_t count = 1; count < legacy::kMaxFiltersPerBlock + excess; ++count) {
      reuse_delta(0);
    }
    writer.literals("a");
    EXPECT_EQ(finish().code(), excess == 0 ? GUNRAR_OK : GUNRAR_LIMIT_EXCEEDED);
  }
}

TEST_F(Rar29, WaitingFiltersAreLimited) {
  for (const size_t excess : {0, 1}) {
    define_delta(0, 1);
    for (size_t count = 1; count < legacy::kMaxWaitingFilters + excess; ++count) {
      reuse_delta(count);
    }
    writer.literals(ByteVector(legacy::kMaxWaitingFilters + excess));
    EXPECT_EQ(finish().code(), excess == 0 ? GUNRAR_OK : GUNRAR_LIMIT_EXCEEDED);
  }
}

TEST_F(Rar29, FiltersWhoseDataHasComeDoNotCountAsWaiting) {
  define_delta(0, 1);
  for (size_t count = 0; count < 2 * legacy::kMaxWaitingFilters; ++count) {
    writer.symbol(255);
    reuse_delta(0);
  }
  writer.symbol(255);
  writer.end_member();
  expect_content(ByteVector(2 * legacy::kMaxWaitingFilters + 1, 1));
}

TEST_F(Rar29, ProgramsAreLimited) {
  for (const size_t excess : {0, 1}) {
    for (size_t number = 1; number <= legacy::kMaxFilterPrograms + excess; ++number) {
      define_delta(0, 0, number);
    }
    EXPECT_EQ(finish().code(), excess == 0 ? GUNRAR_OK : GUNRAR_LIMIT_EXCEEDED);
  }
}

TEST_F(Rar29, RecordsMayNotFarOutweighTheData) {
  for (const size_t records : {17, 18}) {
    define_delta(0, 0);
    for (size_t count = 0; count < records; ++count) {
      writer.filter({{}, 0, {}, {}, {}, 60000});
    }
    EXPECT_EQ(finish().code(), records == 17 ? GUNRAR_OK : GUNRAR_LIMIT_EXCEEDED);
  }
}

// A block that starts a model, and then as many zeros as the range decoder needs to begin.
ByteVector ppmd_header(unsigned order, unsigned heap_mib) {
  return {static_cast<uint8_t>(0xA0 | (order - 1)), static_cast<uint8_t>(heap_mib - 1), 0, 0, 0, 0};
}

TEST_F(Rar29, PpmdMemoryIsLimited) {
  PackedMember member = load_members("ppmd-order-2")[0];
  Transport transport;
  transport.largest_model = kMiB;
  EXPECT_TRUE(unpack(*decoder, member, transport).status.ok());
  member.packed = ppmd_header(2, 2);
  EXPECT_EQ(unpack(*decoder, member, transport).status.code(), GUNRAR_LIMIT_EXCEEDED);
}

TEST_F(Rar29, ClaimingAHugePpmdModelTouchesFewPages) {
  const auto page_faults = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
  };
  ByteVector packed = ppmd_header(16, 256);
  packed.resize(100);
  const auto before = page_faults();
  EXPECT_EQ(unpack(*decoder, make_member(packed, 10)).bytes, ByteVector(10));
  EXPECT_LT(page_faults() - before, 100);
}

TEST_F(Rar29, PpmdNeedsAnOrderOfAtLeastTwo) {
  EXPECT_EQ(unpack(*decoder, make_member(ppmd_header(1, 1), 1)).status.message(),
            "a PPMd block has an order of 1");
}

TEST_F(Rar29, APpmdModelDoesNotOutliveItsStream) {
  std::vector<PackedMember> members = load_members("ppmd-solid");
  ASSERT_TRUE(unpack(*decoder, members[0]).status.ok());
  members[2].shape.solid = false;
  const Unpacked result = unpack(*decoder, members[2]);
  EXPECT_EQ(result.status.message(), "a PPMd block continues a model that was never started");
  EXPECT_TRUE(result.bytes.empty());
}

TEST_F(Rar29, PpmdDataOutsideTheRangeIsCorrupt) {
  ByteVector packed = ppmd_header(4, 1);
  packed.resize(2);
  packed.resize(50, 0xFF);
  EXPECT_EQ(unpack(*decoder, make_member(packed, 1)).status.message(),
            "the PPMd data is malformed");
}

}  // namespace
}  // namespace gunrar::test
