// The stated limits, and claims that must cost nothing.
#include "archive/limits.hpp"

#include "archive/fixtures.hpp"

namespace gunrar::test {
namespace {

using namespace archive;

std::string rar5_archive(const std::string& blocks) {
  return rar5::start() + blocks + rar5::end();
}

TEST(Limits, Members) {
  const std::string bytes = rar5_archive(rar5::member({"a"}) + rar5::member({"b"}));
  gunrar_open_options options{};
  options.max_members = 2;
  EXPECT_TRUE(open_bytes(bytes, options).ok());
  options.max_members = 1;
  EXPECT_EQ(open_bytes(bytes, options).status().code(), GUNRAR_LIMIT_EXCEEDED);
}

TEST(Limits, LaterPartsAreNotFurtherMembers) {
  gunrar_open_options options{};
  options.max_members = 3;
  EXPECT_TRUE(open_path(fixture_path("rar5-volumes.part1.rar"), options).ok());
  options.max_members = 2;
  options.flags = GUNRAR_OPEN_VOLUMES_ON_DEMAND;
  const auto archive = must(open_path(fixture_path("rar5-volumes.part1.rar"), options));
  EXPECT_FALSE(*archive->reach_entry(2));
  EXPECT_EQ(archive->damage().code(), GUNRAR_LIMIT_EXCEEDED);
}

TEST(Limits, Names) {
  const auto archive = must(open_bytes(rar5_archive(
      rar5::member({std::string(kMaxNameBytes, 'a')}) +
      rar5::member({std::string(kMaxNameBytes + 1, 'b')}) + rar5::member({"c", "data"}))));
  EXPECT_TRUE(extract(*archive, 0).ok());
  EXPECT_EQ(extract(*archive, 1).status().code(), GUNRAR_LIMIT_EXCEEDED);
  EXPECT_EQ(content_of(*archive, "c"), "data");
}

TEST(Limits, Headers) {
  const auto with_padding = [](size_t size) {
    const TestMember padded{.name = "a", .extra = rar5::record(99, std::string(size, 'x'))};
    return must(open_bytes(rar5_archive(rar5::member(padded) + rar5::member({"b"}))));
  };
  EXPECT_EQ(names_of(*with_padding(kMaxHeaderBytes - 100)), (Names{"a", "b"}));
  EXPECT_EQ(names_of(*with_padding(kMaxHeaderBytes)), Names{"b"});
}

TEST(Limits, Comments) {
  const auto comment_status = [](size_t size) {
    const std::string block = rar5::member({"CMT", std::string(size, 'x')}, 3);
    return must(open_bytes(rar5_archive(block)))->comment().status().code();
  };
  EXPECT_EQ(comment_status(kMaxCommentBytes), GUNRAR_OK);
  EXPECT_EQ(comment_status(kMaxCommentBytes + 1), GUNRAR_LIMIT_EXCEEDED);
}

TEST(Limits, SelfExtractorPrograms) {
  const std::string tail = rar5_archive("");
  EXPECT_EQ(open_bytes(std::string(kMaxStubBytes + 1, 'x') + tail).status().code(), GUNRAR_NOT_RAR);
  std::string program = "MZ";
  for (int decoy = 0; decoy < kMaxFalseSignatures; ++decoy) {
    program += tail.substr(0, 10);
  }
  EXPECT_TRUE(open_bytes(program + tail).ok());
  EXPECT_EQ(open_bytes(program + tail.substr(0, 10) + tail).status().code(), GUNRAR_NOT_RAR);
}

TEST(Limits, KeyRounds) {
  const auto member_status = [](uint8_t log2_rounds, uint64_t limit) {
    const TestMember member{.name = "a", .extra = rar5::encryption_record(log2_rounds)};
    const auto archive = must(open_bytes(rar5_archive(rar5::member(member)), with_password("p")));
    return archive->open_packed(0, limit).status().code();
  };
  EXPECT_EQ(member_status(4, 16), GUNRAR_OK);
  EXPECT_EQ(member_status(5, 16), GUNRAR_LIMIT_EXCEEDED);
  EXPECT_EQ(member_status(25, 0), GUNRAR_LIMIT_EXCEEDED);
  EXPECT_EQ(member_status(255, GUNRAR_UNLIMITED), GUNRAR_LIMIT_EXCEEDED);
  const std::string headers = rar5::start().substr(0, 8) + rar5::encryption_header(25);
  EXPECT_EQ(open_bytes(headers, with_password("p")).status().code(), GUNRAR_LIMIT_EXCEEDED);
}

TEST(Limits, AllHeaderKeysShareOneBudget) {
  std::string bytes = rar4::start(0x80);
  for (const char* salt : {"salt no1", "salt no2", "salt no1", "salt no3"}) {
    bytes += rar4::encrypted(rar4::member({salt}), "p", salt);
  }
  gunrar_open_options options = with_password("p");
  options.max_key_rounds = 2 << kRar3Log2Rounds;
  const auto archive = must(open_bytes(bytes, options));
  EXPECT_EQ(archive->entry_count(), 3U);
  EXPECT_EQ(archive->damage().code(), GUNRAR_LIMIT_EXCEEDED);
}

TEST(Limits, GapsBetweenVolumes) {
  const auto names_across = [](uint32_t gap) {
    const TemporaryFolder folder;
    write_text(folder, "a.part" + std::to_string(gap + 2) + ".rar",
               rar5::start(gap + 1) + rar5::member({"b"}) + rar5::end());
    return names_of(*must(open_path(write_text(
        folder, "a.part1.rar", rar5::start(0) + rar5::member({"a"}) + rar5::end(true)))));
  };
  EXPECT_EQ(names_across(kMaxVolumeGap), (Names{"a", "b"}));
  EXPECT_EQ(names_across(kMaxVolumeGap + 1), Names{"a"});
}

TEST(Limits, Volumes) {
  const auto last = must(open_bytes(rar5::start(kMaxVolumes - 1) +
                                    rar5::member({"a", "x", false, true}) + rar5::end(true)));
  EXPECT_EQ(content_of(*last, "a"), "<limit_exceeded>");
}

TEST(Claims, SizesAreNotBelieved) {
  for (const uint64_t claim : {uint64_t{1} << 62, UINT64_MAX - 20, UINT64_MAX}) {
    const TestMember member{.name = "a", .data = "x", .size = claim, .packed_size = claim};
    for (const std::string& bytes :
         {rar5_archive(rar5::member(member)), rar4::start() + rar4::member(member)}) {
      const auto archive = must(open_bytes(bytes));
      EXPECT_EQ(archive->damage().code(), GUNRAR_TRUNCATED);
      EXPECT_EQ(content_of(*archive, "a"), "<truncated>");
    }
  }
}

// Each false header asks for 128 KiB to be checksummed: 32 GiB in all, were there no budget.
TEST(Claims, TheSearchAfterDamageGivesUpOnAFloodOfFalseHeaders) {
  const std::string decoy = "crc!" + rar5::varint(2 * kMaxNameBytes) + "\x02\x02";
  const auto names_after = [&](size_t count) {
    std::string flood;
    for (size_t i = 0; i < count; ++i) {
      flood += decoy;
    }
    const std::string gap(2 * kMaxNameBytes, '\0');
    return names_of(*must(open_bytes(rar5_archive(flood + gap + rar5::member({"a"})))));
  };
  EXPECT_EQ(names_after(10), Names{"a"});
  EXPECT_EQ(names_after(256 * kKiB), Names{});
}

}  // namespace
}  // namespace gunrar::test
