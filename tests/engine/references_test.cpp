// Hard links and file copies: their bytes, what they cost, and what they are charged.
#include <sys/stat.h>

#include "archive/source/spool.hpp"
#include "harness/harness.hpp"

namespace gunrar::test {
namespace {

class Copies : public BackendTest {
 protected:
  static std::string with_more(const Sample& sample, const std::vector<TestMember>& more) {
    std::vector<TestMember> members = members_of(sample.streams);
    members.insert(members.end(), more.begin(), more.end());
    return archive_with(members);
  }

  // `count` copies of each of the sample's members, in turn.
  static std::vector<TestMember> copies_of(const Sample& sample, size_t count) {
    std::vector<TestMember> copies;
    for (size_t index = 0; index < count * sample.contents.size(); ++index) {
      const size_t source = index % sample.contents.size();
      copies.push_back(copy_of("c" + std::to_string(index), "m" + std::to_string(source),
                               sample.contents[source].size()));
    }
    return copies;
  }

  void select_only_copies() {
    options.on_select = [](void*, const gunrar_entry* entry, const char**) {
      return entry->type == GUNRAR_ENTRY_FILE ? 1 : 0;
    };
  }

  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
};
GUNRAR_TEST_ON(Copies, full_size_rigs());

constexpr std::array kSinks{Sink::kNothing, Sink::kCallback, Sink::kDirectory};

TEST_P(Copies, YieldTheirTargetsBytesEvenAlone) {
  const Sample sample = solid_run(3, 4);
  const std::string archive = with_more(
      sample, {copy_of("c0", "m0", 4096), copy_of("c2", "m2", 4096), copy_of("cc", "c2", 4096)});
  const std::vector<ByteVector> copies{sample.contents[0], sample.contents[2], sample.contents[2]};
  std::vector<ByteVector> all = sample.contents;
  all.insert(all.end(), copies.begin(), copies.end());
  const std::array<uint64_t, 3> only_copies{3, 4, 5};
  options.members = only_copies.data();
  options.member_count = only_copies.size();
  for (const Sink sink : sinks()) {
    EXPECT_TRUE(holds(extract(context(), archive, sink), all));
    EXPECT_TRUE(holds(extract(context(), archive, sink, options), copies));
  }
}

TEST_P(Copies, OfAMissingOrDamagedFileFail) {
  Sample sample = solid_run(2, 1);
  ++sample.streams[0].members[1].crc32;
  const std::string archive =
      with_more(sample, {copy_of("a", "nowhere", 1), copy_of("b", "m1", 1024)});
  for (const Sink sink : kSinks) {
    const Outcome outcome = extract(context(), archive, sink);
    EXPECT_EQ(outcome.members[2].status, GUNRAR_CORRUPT);
    EXPECT_EQ(outcome.members[3].status, GUNRAR_CHECKSUM);
  }
}

TEST_P(Copies, DecodeADamagedSourceOnce) {
  Sample sample = solid_run(1, 10);
  ++sample.streams[0].members[0].crc32;
  const std::string archive = with_more(sample, copies_of(sample, 50));
  for (int round = 0; round < 2; ++round, select_only_copies()) {
    for (const Sink sink : kSinks) {
      const Outcome outcome = extract(context(), archive, sink, options);
      EXPECT_EQ(outcome.members.back().status, GUNRAR_CHECKSUM);
      EXPECT_EQ(outcome.stats.bytes_done, 10 * kKiB);
    }
  }
}

TEST_P(Copies, OfASolidRunCostAFewPassesHoweverManyTheyAre) {
  const Sample sample = solid_run(30, 2);
  const std::string archive = with_more(sample, copies_of(sample, 3));
  for (int round = 0; round < 2; ++round, select_only_copies()) {
    for (const Sink sink : kSinks) {
      const Outcome outcome = extract(context(), archive, sink, options);
      EXPECT_EQ(outcome.status, GUNRAR_OK);
      EXPECT_LE(outcome.stats.bytes_done, 3 * 30 * 2 * kKiB);
    }
  }
}

TEST_P(Copies, AreChargedExactlyOnceAlsoWhereTheSizeIsUnknown) {
  for (const bool is_size_unknown : {false, true}) {
    Sample sample = solid_run(3, 5);
    for (PackedMember& member : sample.streams[0].members) {
      member.size_unknown = is_size_unknown;
    }
    const std::string archive = with_more(sample, copies_of(sample, 4));
    for (const Sink sink : kSinks) {
      options.max_output_bytes = (3 + 12) * 5 * kKiB;
      EXPECT_EQ(extract(context(), archive, sink, options).status, GUNRAR_OK);
      --options.max_output_bytes;
      const Outcome outcome = extract(context(), archive, sink, options);
      EXPECT_EQ(outcome.status, GUNRAR_LIMIT_EXCEEDED);
      EXPECT_TRUE(outcome.members.back().bytes.empty());
    }
  }
}

TEST_P(Copies, SkippedSolidMembersAreChargedOnce) {
  const std::string archive = solid_run(20, 1).archive();
  const TemporaryFolder folder;
  for (int index = 0; index < 19; ++index) {
    write_file(folder.path() / ("m" + std::to_string(index)), {});
  }
  options.destination = GUNRAR_TO_DIRECTORY;
  options.directory = folder.path().c_str();
  options.overwrite = GUNRAR_OVERWRITE_SKIP;
  options.max_output_bytes = 20 * kKiB;
  EXPECT_EQ(extract(context(), archive, Sink::kNothing, options).status, GUNRAR_OK);
  EXPECT_EQ(read_file(folder.path() / "m19").size(), kKiB);
}

TEST_P(Copies, AHardLinkToACopyJoinsThatCopyEvenIfItIsLeftOut) {
  const std::string archive = with_more(
      solid_run(1, 1),
      {copy_of("copy", "m0", 1024), hard_link_to("a", "copy", 1024), hard_link_to("b", "a", 1024)});
  for (const std::vector<uint64_t>& members : {std::vector<uint64_t>{0, 1, 2, 3}, {0, 2, 3}}) {
    const TemporaryFolder folder;
    options.destination = GUNRAR_TO_DIRECTORY;
    options.directory = folder.path().c_str();
    options.members = members.data();
    options.member_count = members.size();
    EXPECT_EQ(extract(context(), archive, Sink::kNothing, options).status, GUNRAR_OK);
    EXPECT_EQ(std::filesystem::hard_link_count(folder.path() / "m0"), 1U);
    EXPECT_EQ(std::filesystem::hard_link_count(folder.path() / "b"), members.size() - 1);
  }
}

TEST(Spooling, DecodedBytesReachTheTemporaryFileOnlyEncrypted) {
  Spool spool(Spool::Contents::kDecoded, 10);
  const ByteVector secret(1000, 's');
  ASSERT_TRUE(spool.append(secret).ok());
  ByteVector read_back(993);
  ASSERT_TRUE(spool.read(7, read_back).ok());
  EXPECT_EQ(read_back, ByteVector(993, 's'));

  size_t file_count = 0;
  for (const auto& open_file : std::filesystem::directory_iterator("/proc/self/fd")) {
    struct stat facts {};
    if (stat(open_file.path().c_str(), &facts) == 0 && facts.st_nlink == 0 &&
        facts.st_size == 990) {
      ++file_count;
      EXPECT_LT(std::ranges::count(read_file(open_file.path()), 's'), 100);
    }
  }
  EXPECT_EQ(file_count, 1U);
}

}  // namespace
}  // namespace gunrar::test
