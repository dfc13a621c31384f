// Stored members, which are copied in ranges on many threads.
#include "backends/harness.hpp"

namespace gunrar::test {
namespace {

class Stored : public BackendTest {
 protected:
  // From files if there are several volumes or `from_files` says so, and otherwise from memory.
  Outcome extract_volumes(const std::vector<std::string>& volumes, Sink sink, bool from_files) {
    std::vector<std::string> paths;
    std::vector<gunrar_source> sources;
    paths.reserve(volumes.size());
    for (const std::string& bytes : volumes) {
      gunrar_source& source = sources.emplace_back(GUNRAR_INIT(gunrar_source));
      if (from_files) {
        paths.push_back(folder_.path() / ("a.part" + std::to_string(sources.size()) + ".rar"));
        write_file(paths.back(), view_of(bytes));
        source.path = paths.back().c_str();
      } else {
        source.data = bytes.data();
        source.size = bytes.size();
      }
    }
    gunrar_open_options options = GUNRAR_INIT(gunrar_open_options);
    options.password = "secret";
    gunrar_archive* opened = nullptr;
    EXPECT_EQ(gunrar_archive_open(sources.data(), sources.size(), &options, &opened), GUNRAR_OK);
    const ArchiveHandle archive(opened, gunrar_archive_close);
    return Extraction(context(), *archive, sink).wait();
  }

 private:
  TemporaryFolder folder_;
};
GUNRAR_TEST_ON(Stored, full_size_rigs());

TEST_P(Stored, MembersOfSizesAroundTheRangesReachEverySink) {
  std::vector<TestMember> members;
  std::vector<ByteVector> contents;
  for (const size_t size : {size_t{0}, size_t{1}, 120 * kKiB + 1, 512 * kKiB, kMiB - 1, kMiB + 1,
                            scaled(14, 3) * kMiB + 5}) {
    const std::string data = noise(size, size);
    contents.push_back(bytes_of(data));
    TestMember& member = members.emplace_back(TestMember{std::to_string(size), data});
    if (size == kMiB + 1) {
      member.extra = rar5::blake2_record(view_of(data));
    }
  }
  bool from_files = false;
  for (const Sink sink : sinks()) {
    for (int round = 0; round < 2; ++round) {
      from_files = !from_files;
      const Outcome outcome = extract_volumes({archive_with(members)}, sink, from_files);
      EXPECT_TRUE(holds(outcome, contents)) << static_cast<int>(sink) << from_files;
      EXPECT_EQ(outcome.stats.stored_bytes, outcome.stats.bytes_total);
    }
  }
}

TEST_P(Stored, ALongMemberIsWrittenInLargeRanges) {
  if (on_gpu()) {
    GTEST_SKIP() << "the way to a file is the same under every backend";
  }
  const std::string piece = noise(kMiB + 1);
  std::string data;
  while (data.size() <= 64 * kMiB) {
    data += piece;
  }
  EXPECT_TRUE(holds(extract_volumes({archive_with({{"long", data}})}, Sink::kDirectory, true),
                    {bytes_of(data)}));
}

TEST_P(Stored, AnEncryptedMemberInVolumesReachesEverySink) {
  const std::string data = noise(3 * kMiB + 7);
  const TestMember member{.name = "a",
                          .data = rar5::encrypted_data(data, "secret"),
                          .size = data.size(),
                          .crc = crc_of(data),
                          .extra = rar5::encryption_record(0)};
  for (const Sink sink : sinks()) {
    EXPECT_TRUE(
        holds(extract_volumes(volumes_with({member}, 700'001), sink, true), {bytes_of(data)}))
        << static_cast<int>(sink);
  }
}

TEST_P(Stored, AFaultInAnyRangeIsFound) {
  const std::string data = noise(4 * kMiB);
  const std::string sound = archive_with({{"a", data}});
  for (const Sink sink : {Sink::kNothing, sinks().back(), Sink::kCallback}) {
    for (const size_t place : {kKiB, 2 * kMiB, 4 * kMiB}) {
      std::string flipped = sound;
      flipped[place] ^= 1;
      EXPECT_EQ(extract_volumes({flipped}, sink, true).status, GUNRAR_CHECKSUM);
    }
    const size_t header_bytes = sound.find(data.substr(0, 16));
    const Outcome cut = extract_volumes({sound.substr(0, header_bytes + 2 * kMiB + 9)}, sink, true);
    EXPECT_EQ(cut.members.at(0).status, GUNRAR_TRUNCATED);
    EXPECT_EQ(cut.members.at(0).size, 2 * kMiB + 9);
  }
}

}  // namespace
}  // namespace gunrar::test
