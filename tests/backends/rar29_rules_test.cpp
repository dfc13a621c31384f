// The rules and the limits of RAR 2.9, each on a stream that is written out by hand.
#include <sys/resource.h>

#include <numeric>
#include <utility>

#include "codec/legacy/stream_writers.hpp"
#include "codec/rar29/filter_records.hpp"
#include "harness/rar29_test.hpp"

namespace gunrar::test::rar29 {
namespace {

using gunrar::rar29::kMaxFilterBytes;
using gunrar::rar29::kMaxFilterPrograms;

class Rar29 : public BackendTest {
 protected:
  Rar29() { writer.lz_header(); }

  // Extracts a stream that ends with this member, and compares all of it with the plain decoder.
  Extracted unpack(ByteVector packed, std::optional<uint64_t> size, bool solid = false) {
    stream_.members.resize(solid ? stream_.members.size() : 0);
    stream_.members.push_back({std::move(packed), size.value_or(0), 0, !size});
    seal(stream_, true);
    const Outcome outcome = extract(context(), rar29::archive_of({stream_}), Sink::kCallback);
    EXPECT_TRUE(agrees(outcome, {stream_}, !on_gpu()));
    return outcome.members.back();
  }

  // Each of these three empties the writer.
  Extracted unpack_written(std::optional<uint64_t> size, bool solid = false) {
    return unpack(std::exchange(writer, {}).bytes(), size, solid);
  }

  void expect_content(const ByteVector& content, bool solid = false) {
    const Extracted result = unpack_written(content.size(), solid);
    EXPECT_EQ(result.status, GUNRAR_OK) << result.message;
    EXPECT_EQ(result.bytes, content);
  }

  // Ends the member, and starts the writer on the next.
  Extracted finish() {
    writer.end_member();
    Extracted result = unpack_written(std::nullopt);
    writer.lz_header();
    return result;
  }

  // A delta filter of one channel, which turns bytes of 255 into 1, 2, 3 and so on.
  void define_delta(uint32_t offset, uint32_t length, uint32_t program_number = 0) {
    writer.filter({program_number, offset, length, 1, standard_program(kDelta)});
  }
  void reuse_delta(uint32_t offset, std::optional<uint32_t> length = {}) {
    writer.filter({{}, offset, length, 1, {}});
  }

  Rar29Writer writer;

 private:
  PackedStream stream_;
};
GUNRAR_TEST_ON(Rar29, full_size_rigs());
class Rar29Ppmd : public Rar29 {};
GUNRAR_TEST_ON(Rar29Ppmd, (std::vector<Rig>{{"cpu", GUNRAR_BACKEND_CPU, false}}));

TEST_P(Rar29, ARecentDistanceMovesToTheFront) {
  writer.literals("abcd");
  writer.near_match(4, 3);
  writer.near_match(1, 3);
  writer.literals("wxyz").symbol(260).put(0, kLengthBits);
  writer.symbol(258);
  writer.symbol(260).put(1, kLengthBits);
  writer.end_member();
  expect_content(bytes_of("abcdabccccwxyzwxyzzzz"));
}

TEST_P(Rar29, LowBitsRepeatForSixteenMatches) {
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

TEST_P(Rar29, ASolidMemberMayKeepTheCodesOrBringItsOwn) {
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

TEST_P(Rar29, MatchesBeforeTheStreamShowNothingOfEarlierMembers) {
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

TEST_P(Rar29, AnEarlyEndMarkerIsCorrupt) {
  writer.literals("abc");
  writer.end_member();
  const Extracted result = unpack_written(uint64_t{1} << 60);
  EXPECT_EQ(result.status, GUNRAR_CORRUPT);
  EXPECT_EQ(result.bytes, bytes_of("abc"));
}

TEST_P(Rar29, AMissingEndMarkerMattersOnlyToWhatNeedsIt) {
  writer.literals("abcdef");
  const Rar29Writer unfinished = writer;
  EXPECT_EQ(unpack_written(std::nullopt).status, GUNRAR_CORRUPT);
  for (const char* content : {"abcdef", "abc"}) {
    writer = unfinished;
    expect_content(bytes_of(content));
    writer.literals("g");
    EXPECT_EQ(unpack_written(1, true).status, GUNRAR_CORRUPT);
  }
}

TEST_P(Rar29, UnassignedCodesAreCorrupt) {
  const std::string_view message = "the packed data holds an unassigned code";
  writer.symbol(299);
  EXPECT_EQ(finish().message, message);
  writer.symbol(271).put(60, kDistanceBits);
  EXPECT_EQ(finish().message, message);
  writer.symbol(271).put(10, kDistanceBits).put(17, kLowBitsBits);
  EXPECT_EQ(finish().message, message);
  writer.symbol(259).put(28, kLengthBits);
  EXPECT_EQ(finish().message, message);
}

TEST_P(Rar29, ALevelCodeWithoutSymbolsIsCorrupt) {
  EXPECT_EQ(unpack(ByteVector(50), 1).message, "a table of code lengths is malformed");
}

TEST_P(Rar29, MatchesCopyTheBytesAsTheyWereBeforeFiltering) {
  define_delta(1, 3);
  writer.literals(ByteVector{9, 255, 255, 255});
  writer.near_match(3, 3);
  writer.end_member();
  expect_content({9, 1, 2, 3, 255, 255, 255});
}

TEST_P(Rar29, FiltersOnOneBlockRunInTurn) {
  define_delta(0, 3);
  reuse_delta(0);
  writer.literals(ByteVector{1, 1, 1});
  writer.end_member();
  expect_content({1, 3, 6});
}

TEST_P(Rar29, ProgramsLastThroughASolidStreamAndOffsetsThroughAMember) {
  const ByteVector call = {0xE8, 9, 0, 0, 0};
  const ByteVector undone = {0xE8, 8, 0, 0, 0};
  writer.filter({0, 0, 5, {}, standard_program(kE8)});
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
  EXPECT_EQ(unpack_written(5).status, GUNRAR_CORRUPT);
}

TEST_P(Rar29, FilteredBlocksMayStraddleBatchesAndTheWrapOfTheWindow) {
  if (on_gpu() && gpu_is_emulated()) {
    GTEST_SKIP() << "nine megabytes are too much for the emulator";
  }
  constexpr uint32_t kBlockBytes = 100000;
  constexpr uint32_t kBlocks = 90;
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
  const Extracted result = unpack_written(expected.size());
  EXPECT_EQ(result.status, GUNRAR_OK);
  EXPECT_TRUE(result.bytes == expected);
}

TEST_P(Rar29, AForeignProgramIsRefusedByName) {
  writer.filter({0, 0, 4, {}, {1, 2, 3}});
  const Extracted result = finish();
  EXPECT_EQ(result.status, GUNRAR_UNSUPPORTED);
  EXPECT_EQ(result.message,
            "the filter program of 3 bytes with CRC32 55BC801D is not a standard one");
}

TEST_P(Rar29, MalformedFilterRecordsAreCorrupt) {
  const FilterRecord records[] = {
      {0, 0, 4, 1, {1, 2, 4}},  // the program's check byte is wrong
      {0, 0, 4, 1, {}},         // a new program without code
      {2, 0, 4, 1, standard_program(kDelta)},
      {0, 0, kMaxFilterBytes + 1, 1, standard_program(kDelta)},
  };
  for (const FilterRecord& record : records) {
    writer.filter(record);
    EXPECT_EQ(finish().message, "a filter record is malformed");
  }
}

TEST_P(Rar29, OverlappingFiltersAreCorrupt) {
  for (const auto& [offset, length] : {std::pair{0, 2}, {4, 3}, {7, 4}}) {
    define_delta(4, 4);
    reuse_delta(offset, length);
    writer.literals(ByteVector(20));
    EXPECT_EQ(finish().status, GUNRAR_CORRUPT) << offset;
  }
}

TEST_P(Rar29, AFilterMayNotStraddleTheEndButMayLieBeyondIt) {
  define_delta(2, 4);
  writer.literals("abcde");
  writer.end_member();
  EXPECT_EQ(unpack_written(5).status, GUNRAR_CORRUPT);
  writer.lz_header();
  define_delta(5, 4);
  writer.literals("abcde");
  writer.end_member();
  expect_content(bytes_of("abcde"));
}

TEST_P(Rar29, FiltersOnOneBlockAreLimited) {
  for (const size_t excess : {0, 1}) {
    define_delta(0, 1);
    for (size_t count = 1; count < lz::FilterQueue::kMaxStacked + excess; ++count) {
      reuse_delta(0);
    }
    writer.literals("a");
    EXPECT_EQ(finish().status, excess == 0 ? GUNRAR_OK : GUNRAR_LIMIT_EXCEEDED);
  }
}

TEST_P(Rar29, WaitingFiltersAreLimited) {
  for (const size_t excess : {0, 1}) {
    define_delta(0, 1);
    for (size_t count = 1; count < lz::FilterQueue::kMaxWaiting + excess; ++count) {
      reuse_delta(count);
    }
    writer.literals(ByteVector(lz::FilterQueue::kMaxWaiting + excess));
    EXPECT_EQ(finish().status, excess == 0 ? GUNRAR_OK : GUNRAR_LIMIT_EXCEEDED);
  }
}

TEST_P(Rar29, FiltersWhoseDataHasComeDoNotCountAsWaiting) {
  define_delta(0, 1);
  for (size_t count = 0; count < 2 * lz::FilterQueue::kMaxWaiting; ++count) {
    writer.symbol(255);
    reuse_delta(0);
  }
  writer.symbol(255);
  writer.end_member();
  expect_content(ByteVector(2 * lz::FilterQueue::kMaxWaiting + 1, 1));
}

TEST_P(Rar29, ProgramsAreLimited) {
  for (const size_t excess : {0, 1}) {
    for (size_t number = 1; number <= kMaxFilterPrograms + excess; ++number) {
      define_delta(0, 0, number);
    }
    EXPECT_EQ(finish().status, excess == 0 ? GUNRAR_OK : GUNRAR_LIMIT_EXCEEDED);
  }
}

// A block that starts a model, and then as many zeros as the range decoder needs to begin.
ByteVector ppmd_header(unsigned order, unsigned heap_mib) {
  return {static_cast<uint8_t>(0xA0 | (order - 1)), static_cast<uint8_t>(heap_mib - 1), 0, 0, 0, 0};
}

TEST_P(Rar29Ppmd, MemoryIsLimited) {
  ContextConfig config = config_of(GetParam());
  config.max_memory = kMinMemory;
  const auto limited = make_context(config);
  EXPECT_EQ(extract(*limited, rar29::archive_of(load_streams("ppmd-order-2"))).status, GUNRAR_OK);
  const Outcome outcome = extract(*limited, rar29::archive_of({{{{ppmd_header(2, 17), 1}}}}));
  EXPECT_EQ(outcome.status, GUNRAR_LIMIT_EXCEEDED);
  EXPECT_TRUE(outcome.members.at(0).message.starts_with("the PPMd model"));
}

TEST_P(Rar29Ppmd, ClaimingAHugeModelTouchesFewPages) {
  const auto page_faults = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
  };
  ByteVector packed = ppmd_header(16, 256);
  packed.resize(100);
  context();
  const auto before = page_faults();
  EXPECT_EQ(unpack(packed, 10).bytes, ByteVector(10));
  // The model has 65,536 of them.
  EXPECT_LT(page_faults() - before, 10'000);
}

// These zeros would decode to gigabytes, and take minutes.
TEST_P(Rar29Ppmd, StopsOnceTheMemberIsComplete) {
  ByteVector packed = ppmd_header(16, 1);
  packed.resize(4 * kMiB);
  EXPECT_EQ(unpack(packed, 10).status, GUNRAR_OK);
  EXPECT_EQ(unpack(packed, 10, true).message,
            "the member depends on an earlier one that is damaged");
}

TEST_P(Rar29Ppmd, NeedsAnOrderOfAtLeastTwo) {
  EXPECT_EQ(unpack(ppmd_header(1, 1), 1).message, "a PPMd block has an order of 1");
}

TEST_P(Rar29Ppmd, AModelDoesNotOutliveItsStream) {
  const std::vector<PackedMember> members = load_streams("ppmd-solid")[0].members;
  ASSERT_EQ(unpack(members[0].packed, members[0].size).status, GUNRAR_OK);
  const Extracted result = unpack(members[2].packed, members[2].size);
  EXPECT_EQ(result.message, "a PPMd block continues a model that was never started");
  EXPECT_TRUE(result.bytes.empty());
}

TEST_P(Rar29Ppmd, DataOutsideTheRangeIsCorrupt) {
  ByteVector packed = ppmd_header(4, 1);
  packed.resize(2);
  packed.resize(50, 0xFF);
  EXPECT_EQ(unpack(packed, 1).message, "the PPMd data is malformed");
}

}  // namespace
}  // namespace gunrar::test::rar29
